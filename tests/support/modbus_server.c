/* A Modbus server on libmodbus, which shares no code with the driver. It prints its TCP port when ready.
 *
 *   modbus_server            Modbus TCP on a free loopback port
 *   modbus_server PORT_NAME  RTU as unit 17
 *
 * Each table has 2000 addresses. Inputs mirror what was written to coils and holding registers.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <modbus/modbus.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 2000, UNIT = 17 };

int main(int argc, char **argv) {
    int is_serial = argc > 1, listener = -1;
    modbus_t *context = is_serial ? modbus_new_rtu(argv[1], 115200, 'N', 8, 1) : modbus_new_tcp("127.0.0.1", 0);
    modbus_mapping_t *memory = modbus_mapping_new(SIZE, SIZE, SIZE, SIZE);
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    uint8_t request[MODBUS_MAX_ADU_LENGTH];

    memory->tab_registers[0] = 0x42F6;
    memory->tab_registers[1] = 0xE979;
    if (is_serial) {
        modbus_set_slave(context, UNIT);
        /* After a request to another unit, libmodbus waits this long for that unit's reply. */
        modbus_set_response_timeout(context, 0, 10000);
        if (modbus_connect(context) < 0) return 1;
    } else {
        listener = modbus_tcp_listen(context, 1);
        if (getsockname(listener, (struct sockaddr *)&address, &size) < 0) return 1;
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    while (is_serial || modbus_tcp_accept(context, &listener) >= 0) {
        int length;
        while ((length = modbus_receive(context, request)) >= 0) {
            memcpy(memory->tab_input_bits, memory->tab_bits, SIZE);
            memcpy(memory->tab_input_registers, memory->tab_registers, SIZE * 2);
            if (length > 0) modbus_reply(context, request, length, memory);
        }
        if (!is_serial) modbus_close(context);
        else if (errno != ETIMEDOUT && errno < MODBUS_ENOBASE) return 1;
    }
    return 1;
}
