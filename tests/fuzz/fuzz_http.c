/* What the gateway writes must parse again, as one message, into the very same bytes. */
#include <assert.h>
#include <string.h>

#include "gateway/http_body.h"
#include "gateway/http_write.h"
#include "policy/request_path.h"

static const char *accept_trailers(void *context, struct http_head *trailers)
{
    (void)context;
    (void)trailers;
    return NULL;
}

static void match_path(const char *target)
{
    size_t length = strcspn(target, "?");
    if (request_path_problem(target, length))
        return;
    assert(!memmem(target, length, "/../", 4) && request_path_matches("/**", target, length));
    if (request_path_matches("/v1/**/ab/*", target, length))
        assert(!strncmp(target, "/v1/", 4));
}

static bool move_head(bool is_request, struct queue *in, struct queue *out, struct http_body *body)
{
    struct http_head head;
    size_t scanned = 0;
    size_t size = http_head_size(queue_front(in), queue_length(in), &scanned);
    if (!size ||
        (is_request ? http_parse_request : http_parse_response)(queue_front(in), size, &head))
        return false;
    if (is_request) {
        match_path(head.target);
        head.host = head.host ? head.host : "example.test";
        http_write_request(out, &head);
    } else {
        http_write_response(out, &head);
    }
    *body = is_request ? http_body_of_request(&head) : http_body_of_response(&head, false);
    queue_drop(in, size);
    /* Writing may add two fields. */
    return head.field_count + 2 <= HTTP_MAX_FIELDS;
}

/* Feeds the body in pieces of step bytes. True if the message is whole. */
static bool move_message(bool is_request, struct queue *in, struct queue *out, size_t step)
{
    struct http_body body;
    if (!move_head(is_request, in, out, &body))
        return false;
    struct queue arrived = {0};
    const char *problem = NULL;
    while (!problem && body.state != BODY_DONE && queue_length(in)) {
        size_t length = step < queue_length(in) ? step : queue_length(in);
        queue_add(&arrived, queue_front(in), length);
        queue_drop(in, length);
        problem = http_body_move(&body, &arrived, out, accept_trailers, NULL);
    }
    queue_move(in, &arrived);
    return !problem && (body.state == BODY_DONE || body.state == BODY_UNTIL_CLOSE);
}

static void check_round_trip(bool is_request, const uint8_t *data, size_t size)
{
    struct queue in = {0};
    struct queue once = {0};
    struct queue twice = {0};
    queue_add(&in, data, size);
    if (move_message(is_request, &in, &once, 1 + data[size - 1])) {
        queue_free(&in);
        queue_add(&in, queue_front(&once), queue_length(&once));
        bool is_whole = move_message(is_request, &in, &twice, SIZE_MAX);
        assert(is_whole || queue_length(&once) > HTTP_MAX_FIELDS * 4);
        assert(!is_whole ||
               (!queue_length(&in) && queue_length(&once) == queue_length(&twice) &&
                !memcmp(queue_front(&once), queue_front(&twice), queue_length(&once))));
    }
    queue_free(&in);
    queue_free(&once);
    queue_free(&twice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size) {
        check_round_trip(true, data, size);
        check_round_trip(false, data, size);
    }
    return 0;
}
