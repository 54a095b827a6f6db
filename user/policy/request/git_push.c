#include "policy/request/git_push.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define MALFORMED "the list of ref updates is malformed"

enum {
    LENGTH_DIGITS = 4,
    MAX_PACKET = 65520,
    MAX_REF = 1024,
    MAX_REASON = 1000,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
};

bool git_ref_is_valid(const char *ref, bool is_pattern)
{
    for (const char *at = ref; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr(" ~^:?[\\", *at) || (*at == '*' && !is_pattern))
            return false;
    return text_starts_with(ref, "refs/") && strlen(ref) <= MAX_REF && !strstr(ref, "..") &&
           !strstr(ref, "//") && !strstr(ref, "/.") && !strstr(ref, "@{") &&
           !strstr(ref, ".lock/") && !text_ends_with(ref, ".lock") && !text_ends_with(ref, "/") &&
           !text_ends_with(ref, ".");
}

static size_t id_length(const char *text)
{
    size_t digits = strspn(text, HEX_DIGITS);
    return digits == SHA1_DIGITS || digits == SHA256_DIGITS ? digits : 0;
}

static void read_capabilities(struct git_push *push, char *list)
{
    while (list) {
        const char *name = strsep(&list, " ");
        push->wants_report |= !strcmp(name, "report-status") || !strcmp(name, "report-status-v2");
        push->wants_side_band |= !strcmp(name, "side-band-64k");
    }
}

static const char *read_line(struct git_push *push, const char *bytes, size_t length)
{
    length -= length && bytes[length - 1] == '\n';
    AUTO_FREE char *line = memcpy(xcalloc(length + 1, 1), bytes, length);
    size_t end = strlen(line);
    if (end < length)
        read_capabilities(push, line + end + 1);
    if (!strcmp(line, "push-cert"))
        return "a signed push cannot be judged";
    if (text_starts_with(line, "shallow ")) {
        size_t digits = id_length(line + strlen("shallow "));
        return digits && length == strlen("shallow ") + digits ? NULL : MALFORMED;
    }
    size_t digits = id_length(line);
    if (!digits || line[digits] != ' ')
        return MALFORMED;
    const char *new_id = line + digits + 1;
    if (id_length(new_id) != digits || new_id[digits] != ' ')
        return MALFORMED;
    if (!git_ref_is_valid(new_id + digits + 1, false))
        return "a ref's name is malformed";
    *VECTOR_PUSH(&push->updates) =
        (struct ref_update){xstrdup(new_id + digits + 1), strspn(new_id, "0") == digits};
    return NULL;
}

/* Gives how many bytes follow the list. */
static size_t read_packets(struct git_push *push, const char *at, size_t left)
{
    while (left >= LENGTH_DIGITS && !push->problem) {
        char digits[LENGTH_DIGITS + 1] = "";
        memcpy(digits, at, LENGTH_DIGITS);
        size_t size = strtoul(digits, NULL, 16);
        if (strspn(digits, HEX_DIGITS) != LENGTH_DIGITS || size > MAX_PACKET ||
            (size && size <= LENGTH_DIGITS)) {
            push->problem = MALFORMED;
        } else if (!size) {
            push->is_complete = true;
            return left - LENGTH_DIGITS;
        } else if (size > left) {
            break;
        } else {
            push->problem = read_line(push, at + LENGTH_DIGITS, size - LENGTH_DIGITS);
            at += size;
            left -= size;
        }
    }
    return 0;
}

/* Unpacks no more than is judged. Damage further on is the server's to find. */
static size_t gunzip(const struct request_body *body, char *out)
{
    z_stream stream = {.next_in = (const Bytef *)body->bytes,
                       .avail_in = (uInt)body->length,
                       .next_out = (Bytef *)out,
                       .avail_out = REQUEST_MAX_JUDGED_BYTES};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return 0;
    (void)inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return stream.total_out;
}

struct git_push git_push_read(const struct request_body *body, const char *encoding)
{
    struct git_push push = {0};
    bool is_gzip = encoding && (!strcmp(encoding, "gzip") || !strcmp(encoding, "x-gzip"));
    if (encoding && !is_gzip && strcasecmp(encoding, "identity") != 0)
        return (struct git_push){.problem = "the body's encoding is not gzip"};
    AUTO_FREE char *plain = is_gzip ? xcalloc(REQUEST_MAX_JUDGED_BYTES, 1) : NULL;
    size_t length = plain ? gunzip(body, plain) : MIN(body->length, REQUEST_MAX_JUDGED_BYTES);
    size_t rest = read_packets(&push, plain ? plain : body->bytes, length);
    /* Nothing may follow an empty list, in case a server reads on. */
    if (push.is_complete && !push.updates.count) {
        push.problem = rest ? MALFORMED : NULL;
        push.is_complete = body->is_whole && !rest;
    }
    if (push.problem || push.is_complete)
        return push;
    if (length == REQUEST_MAX_JUDGED_BYTES || body->length > REQUEST_MAX_JUDGED_BYTES)
        push.problem = "the list of ref updates is larger than 1 MiB";
    else if (body->is_whole)
        push.problem = MALFORMED;
    return push;
}

void git_push_free(struct git_push *push)
{
    VECTOR_FOR_EACH (update, &push->updates)
        free(update->ref);
    free(push->updates.items);
    *push = (struct git_push){0};
}

static void add_packet(struct buffer *out, const char *band, const char *bytes, size_t length)
{
    buffer_printf(out, "%04zx%s", LENGTH_DIGITS + strlen(band) + length, band);
    buffer_add(out, bytes, length);
}

static void write_report(const struct git_push *push, const char *reason, struct buffer *out)
{
    AUTO_BUFFER struct buffer report = {0};
    add_packet(&report, "", "unpack ok\n", strlen("unpack ok\n"));
    VECTOR_FOR_EACH (update, &push->updates) {
        /* A long list must not multiply the reason into many megabytes. */
        int most = report.length < MAX_PACKET ? MAX_REASON : (int)strlen("bpfsbx");
        AUTO_FREE char *line = xasprintf("ng %s %.*s\n", update->ref, most, reason);
        add_packet(&report, "", line, strlen(line));
    }
    if (!push->wants_side_band) {
        buffer_printf(out, "%s0000", report.data);
        return;
    }
    buffer_add_text(&report, "0000");
    size_t most = MAX_PACKET - LENGTH_DIGITS - 1;
    for (size_t at = 0; at < report.length; at += most)
        add_packet(out, "\1", report.data + at, MIN(most, report.length - at));
    buffer_add_text(out, "0000");
}

bool git_push_write_refusal(const struct git_push *push, const char *reason, struct buffer *out)
{
    AUTO_BUFFER struct buffer shown = {0};
    text_add_printable(&shown, reason);
    if (push->is_complete && push->wants_report) {
        write_report(push, buffer_text(&shown), out);
    } else if (push->wants_side_band) {
        /* With no list of refs to answer, the band for a fatal error still reaches the user. */
        add_packet(out, "\3", buffer_text(&shown), MIN(shown.length, MAX_REASON));
        buffer_add_text(out, "0000");
    } else {
        return false;
    }
    return true;
}
