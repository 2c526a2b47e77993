#include "probe/cmsis_dap/exchange.h"

uint32_t exchange_take(Exchange *exchange, unsigned size)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < size; i++, exchange->taken++) {
        if (exchange->taken < exchange->request_size)
            value |= (uint32_t)exchange->request[exchange->taken] << 8 * i;
    }
    return value;
}

void exchange_put_at(Exchange *exchange, size_t offset, uint32_t value, unsigned size)
{
    for (unsigned i = 0; i < size && offset + i < MAX_PACKET_SIZE; i++)
        exchange->reply[offset + i] = value >> 8 * i;
}

void exchange_put(Exchange *exchange, uint32_t value, unsigned size)
{
    exchange_put_at(exchange, exchange->reply_size, value, size);
    exchange->reply_size += size;
}
