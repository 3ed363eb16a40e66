"""Modbus TCP, RTU over TCP and serial RTU."""

from tagwright.drivers.modbus.spec import ModbusDevice

__all__ = ["ModbusDevice"]
