#include "cli/rtt_log.h"

#include <errno.h>

#include "cli/command.h"
#include "cli/console.h"
#include "os/host.h"
#include "output/number.h"

void rtt_log_add_option(RttLog *log, Options *options)
{
    const GOptionEntry entries[] = {
        { "rtt", 0, 0, G_OPTION_ARG_FILENAME, &log->path,
          "Also write the raw bytes of RTT channel 0, as they come", "FILE" },
        { 0 },
    };
    options_add(options, SECTION_OUTPUT, entries);
}

bool rtt_log_open(RttLog *log, const SessionConfig *config, const Image *image, Outputs *outputs,
                  GError **error)
{
    if (!log->path)
        return true;
    if (config->backend == BACKEND_QEMU)
        return fail(error, FAILURE_INPUT,
                    "--rtt does not go with --qemu, whose firmware cannot be told what was read\n"
                    "hint: log through semihosting, or start QEMU with -s and use --gdb 1234");
    if (!rtt_find(image))
        return fail(error, FAILURE_INPUT,
                    "--rtt needs an ELF file with RTT's control block, the variable _SEGGER_RTT\n"
                    "hint: %s",
                    image ? "leave it out, or link an RTT library" : "add --elf app.elf");
    log->file = outputs_claim(outputs, log->path, error);
    return log->file;
}

static FILE *stream_of(RttLog *log)
{
    if (!log->stream)
        log->stream = output_file_begin_log(log->file);
    return log->stream;
}

static void show(ChannelLog *channel, const RttChunk *chunk)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    if (chunk->is_named_binary || !log_text_add(&channel->text, chunk->bytes, chunk->size, lines))
        channel->hidden_bytes += chunk->size;
    console_write(lines->str, lines->len);
}

static void take(void *data, const RttChunk *chunk)
{
    RttLog *log = data;
    ChannelLog *channel = &log->channels[chunk->channel];
    bool is_asked_for = log->file && chunk->channel == 0;
    channel->waits += chunk->fell_behind && chunk->blocks;
    channel->may_have_lost |= chunk->fell_behind && !chunk->blocks;
    if (!is_asked_for && !channel->is_announced) {
        console_settle();
        fprintf(stderr, "fpprof: draining RTT channel %u, which would block the firmware\n",
                chunk->channel);
        channel->is_announced = true;
    }
    if (!is_asked_for || host_is_terminal(stream_of(log)))
        show(channel, chunk);
    else if (fwrite(chunk->bytes, 1, chunk->size, log->stream) < chunk->size || fflush(log->stream))
        output_file_set_error(log->file, errno);
}

RttSink rtt_log_sink(RttLog *log, const SessionConfig *config)
{
    return (RttSink){ log->file || config->backend == BACKEND_USB ? take : NULL, log, log->file };
}

static void finish_channel(ChannelLog *channel, unsigned number)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    log_text_finish(&channel->text, rest);
    console_write(rest->str, rest->len);
    if (channel->hidden_bytes)
        command_warn("%s bytes of binary data from RTT channel %u were not shown%s",
                     number_grouped((double)channel->hidden_bytes).text, number,
                     number ? ""
                            : "\nhint: --rtt FILE keeps them, for a decoder such as defmt-print");
    if (channel->waits)
        command_warn("RTT channel %u filled up %s time%s, so time in logging includes waiting for "
                     "fpprof\nhint: log less, or make the buffer larger",
                     number, number_grouped((double)channel->waits).text,
                     channel->waits > 1 ? "s" : "");
    if (channel->may_have_lost)
        command_warn("RTT channel %u does not block and was nearly full, so its log may have gaps\n"
                     "hint: log less, or make the buffer larger",
                     number);
    *channel = (ChannelLog){ 0 };
}

bool rtt_log_finish(RttLog *log, GError **error)
{
    for (unsigned i = 0; i < RTT_MAX_CHANNELS; i++)
        finish_channel(&log->channels[i], i);
    if (!log->file)
        return true;
    stream_of(log);
    return output_file_finish(g_steal_pointer(&log->file), error);
}
