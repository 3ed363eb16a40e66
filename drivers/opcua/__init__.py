"""OPC UA servers. Importing this package loads neither asyncua nor cryptography."""

from tagwright.drivers.opcua.spec import OpcUaDevice

__all__ = ["OpcUaDevice"]
