"""MQTT brokers. Importing this package does not load aiomqtt."""

from tagwright.drivers.mqtt.spec import MqttDevice

__all__ = ["MqttDevice"]
