#include "gateway/http_hop.h"

void http_hop_read_names(const struct http_head *head, struct buffer *names)
{
    buffer_truncate(names, 0);
    for (size_t i = 0; i < head->field_count; i++) {
        if (head->fields[i].role == HTTP_FIELD_CONNECTION) {
            buffer_add_text(names, head->fields[i].value);
            buffer_add_char(names, ',');
        }
    }
}

void http_hop_drop_named(struct http_head *head, const struct buffer *names)
{
    for (struct http_field *field = head->fields; field < head->fields + head->field_count; field++)
        if (field->role == HTTP_FIELD_OTHER && http_list_has(buffer_text(names), field->name))
            field->role = HTTP_FIELD_HOP;
}
