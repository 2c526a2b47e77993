#include "sample/crash/last_words.h"

#include <string.h>

#include "arm/exception.h"
#include "base/text.h"
#include "sample/crash/evidence.h"
#include "sample/crash/panic.h"
#include "session/data.h"
#include "session/log_text.h"
#include "session/rtt.h"

enum { MAX_LOG_BYTES = 1024, MAX_LOG_LINES = 4 };

/* Takes over `text`. */
static char *to_one_line(char *text)
{
    g_autofree char *raw = text;
    return text_printable(g_strstrip(g_strdelimit(raw, "\t\r\n", ' ')));
}

/* The ring is sure to hold the firmware's bytes where they are unread, and before `write`. */
static GString *read_log_end(Firmware firmware, const RttChannel *channel, bool *is_cut)
{
    uint8_t bytes[MAX_LOG_BYTES];
    uint32_t held = MAX(rtt_unread(channel), channel->write);
    uint32_t size = MIN(held, sizeof bytes);
    uint32_t wrapped = size - MIN(size, channel->write);
    *is_cut = size < held;
    GString *lines = g_string_new(NULL);
    LogText text = { 0 };
    if (data_read(firmware.target, firmware.image, channel->buffer + channel->size - wrapped, bytes,
                  wrapped) &&
        data_read(firmware.target, firmware.image,
                  channel->buffer + channel->write - (size - wrapped), bytes + wrapped,
                  size - wrapped))
        log_text_add(&text, bytes, size, lines);
    log_text_finish(&text, lines);
    return lines;
}

static void read_log(Firmware firmware, LastWords *words)
{
    RttBlock block;
    const RttChannel *channel =
        rtt_read_block(firmware.target, firmware.image, &block) ? rtt_channel(&block, 0) : NULL;
    if (!channel || rtt_is_named_binary(firmware.target, firmware.image, channel))
        return;
    bool is_cut;
    g_autoptr(GString) text = read_log_end(firmware, channel, &is_cut);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_autoptr(GPtrArray) last = g_ptr_array_new();
    for (size_t i = g_strv_length(lines); i-- > (size_t)is_cut && last->len < MAX_LOG_LINES;) {
        lines[i] = to_one_line(lines[i]);
        if (*lines[i])
            g_ptr_array_insert(last, 0, lines[i]);
    }
    if (last->len == 0)
        return;
    g_ptr_array_add(last, NULL);
    words->log = g_strdupv((char **)last->pdata);
    words->log_is_full = rtt_is_behind(channel);
}

LastWords last_words_read(Target *target, const Image *image, const Stack *stack,
                          const Registers *registers, bool has_stopped)
{
    LastWords words = { 0 };
    if (!image)
        return words;
    Firmware firmware = { target, image };
    uint64_t resets = target->counts.resets;
    words.panic = panic_find(firmware, stack, registers);
    unsigned exception = registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
    if (!has_stopped && !words.panic.kind &&
        crash_find(image, stack->frames, stack->depth, exception).level == CRASH_NONE)
        return words;
    if (words.panic.message)
        words.panic.message = to_one_line(words.panic.message);
    if (words.panic.file)
        words.panic.file = to_one_line(words.panic.file);
    read_log(firmware, &words);
    /* Some handlers reset the chip, and the memory is then another run's. */
    CoreState state;
    if (target->caps.live_access &&
        (!target->ops->state(target, &state, NULL) || target->counts.resets != resets)) {
        PanicKind kind = words.panic.kind;
        last_words_clear(&words);
        words.panic.kind = kind;
    }
    return words;
}

void last_words_clear(LastWords *words)
{
    g_free(words->panic.message);
    g_free(words->panic.file);
    g_strfreev(words->log);
    *words = (LastWords){ 0 };
}
