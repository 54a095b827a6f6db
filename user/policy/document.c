#include "policy/document.h"

#include <string.h>
#include <yaml.h>

#include "base/text.h"
#include "policy/surrogates.h"

#define QUOTE_ADVICE "put a value that starts with *, &, !, [, { or @ in quotes"

struct parse {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *file;
    const char *bytes;
    size_t length;
    size_t node_count;
    struct error *error;
};

static void parse_free(struct parse *parse)
{
    yaml_event_delete(&parse->event);
    yaml_parser_delete(&parse->parser);
}

static struct node node_at(const struct parse *parse, yaml_mark_t mark)
{
    return (struct node){.file = parse->file, .line = mark.line + 1, .column = mark.column + 1};
}

/* For bad bytes libyaml gives only an offset. */
static int report_encoding(const struct parse *parse)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < parse->parser.problem_offset && i < parse->length; i++) {
        mark.line += parse->bytes[i] == '\n';
        mark.column = parse->bytes[i] == '\n' ? 0 : mark.column + 1;
    }
    struct node place = node_at(parse, mark);
    return node_error(&place, parse->error, "%s; save the file as UTF-8 text",
                      parse->parser.problem);
}

static const char *syntax_advice(const char *context, const char *problem)
{
    if (strstr(context, "alias") || strstr(context, "anchor") || strstr(context, "tag"))
        return QUOTE_ADVICE;
    if (strstr(problem, "tab") || strstr(problem, "cannot start any token"))
        return "indent with spaces, not tabs, and " QUOTE_ADVICE;
    if (strstr(problem, "Unicode"))
        return "write the character itself, or one \\U escape with eight digits";
    if (strstr(context, "quoted"))
        return "close the quotes, and write a backslash twice in double quotes";
    if (strstr(problem, "expected key"))
        return "check the indentation, and put a list of quoted values in brackets";
    if (strstr(context, "flow"))
        return "close the bracket, part its values by commas, and quote those with a colon";
    return "check the indentation and the space after each colon, and " QUOTE_ADVICE;
}

/* libyaml often reports an error a line or more after its cause, so earlier lines are searched. */
static const char *pasted_text_advice(const struct parse *parse)
{
    AUTO_FREE char *text = xstrndup(parse->bytes, parse->length);
    char *rest = text;
    for (size_t number = 0; rest && number <= parse->parser.problem_mark.line; number++) {
        const char *line = strsep(&rest, "\n");
        line += strspn(line, " \t");
        if (text_starts_with(line, "```"))
            return "this is Markdown; remove the ``` lines";
        if (text_starts_with(line, "//") || text_starts_with(line, "/* ") || strstr(line, " // "))
            return "a comment starts with #, not // or /*";
        if (memmem(line, strcspn(line, "#"), NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
            return "the file has no-break spaces; replace them with plain ones";
    }
    return NULL;
}

static int next_event(struct parse *parse)
{
    yaml_event_delete(&parse->event);
    if (yaml_parser_parse(&parse->parser, &parse->event))
        return 0;
    if (parse->parser.error == YAML_READER_ERROR)
        return report_encoding(parse);
    const char *context = parse->parser.context ? parse->parser.context : "";
    const char *problem = parse->parser.problem ? parse->parser.problem : "out of memory";
    struct node place = node_at(parse, parse->parser.problem_mark);
    const char *advice = pasted_text_advice(parse);
    return node_error(&place, parse->error, "%s%s%s; %s", problem, *context ? " " : "", context,
                      advice ? advice : syntax_advice(context, problem));
}

static bool has_alias_or_tag(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return event->data.scalar.anchor || event->data.scalar.tag;
    case YAML_SEQUENCE_START_EVENT:
        return event->data.sequence_start.anchor || event->data.sequence_start.tag;
    case YAML_MAPPING_START_EVENT:
        return event->data.mapping_start.anchor || event->data.mapping_start.tag;
    default:
        return true;
    }
}

static int compare_keys(const void *left, const void *right)
{
    const struct node *a = left;
    const struct node *b = right;
    int order = strcmp(a->text, b->text);
    if (order)
        return order;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : (a->column > b->column) - (a->column < b->column);
}

static int check_keys(const struct node *map, struct error *error)
{
    AUTO_FREE struct node *keys = xcalloc(map->children.count / 2, sizeof(*keys));
    size_t count = 0;
    NODE_FOR_EACH_KEY (key, map) {
        if (key->kind != NODE_TEXT)
            return node_error(key, error, "a key must be a word; " QUOTE_ADVICE);
        keys[count++] = *key;
    }
    qsort(keys, count, sizeof(*keys), compare_keys);
    for (size_t i = 1; i < count; i++)
        if (!strcmp(keys[i - 1].text, keys[i].text))
            return node_error(&keys[i], error,
                              "the key \"%.200s\" is repeated; merge it with the one on line %zu",
                              keys[i].text, keys[i - 1].line);
    return 0;
}

static int read_text(const struct parse *parse, struct node *node)
{
    const char *text = (const char *)parse->event.data.scalar.value;
    if (strlen(text) != parse->event.data.scalar.length)
        return node_error(node, parse->error, "a value holds a NUL character; remove it");
    node->text = xstrdup(text);
    node->is_plain = parse->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node->is_folded = parse->event.data.scalar.style != YAML_DOUBLE_QUOTED_SCALAR_STYLE &&
                      parse->event.data.scalar.style != YAML_SINGLE_QUOTED_SCALAR_STYLE &&
                      parse->event.end_mark.line != parse->event.start_mark.line;
    return 0;
}

/* The node's first event has been read. */
static int read_node(struct parse *parse, size_t depth, struct node *node)
{
    *node = node_at(parse, parse->event.start_mark);
    if (has_alias_or_tag(&parse->event))
        return node_error(
            node, parse->error,
            "anchors, aliases and tags are not accepted; write the value out, and " QUOTE_ADVICE);
    if (++parse->node_count > DOCUMENT_MAX_NODES)
        return node_error(node, parse->error, "more than %d values; use fewer, wider rules",
                          DOCUMENT_MAX_NODES);
    if (parse->event.type == YAML_SCALAR_EVENT)
        return read_text(parse, node);
    if (depth == DOCUMENT_MAX_DEPTH)
        return node_error(node, parse->error, "nested more than %d deep; check the brackets",
                          DOCUMENT_MAX_DEPTH);

    node->kind = parse->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    int result = 0;
    while (!result && !(result = next_event(parse))) {
        if (parse->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (parse->event.type == YAML_MAPPING_END_EVENT)
            return check_keys(node, parse->error);
        result = read_node(parse, depth + 1, VECTOR_PUSH(&node->children));
    }
    return result;
}

/* Moves to the first event of the next document's content, or to the stream's end. */
static int skip_framing(struct parse *parse)
{
    int result = 0;
    do
        result = next_event(parse);
    while (!result && (parse->event.type == YAML_STREAM_START_EVENT ||
                       parse->event.type == YAML_DOCUMENT_START_EVENT ||
                       parse->event.type == YAML_DOCUMENT_END_EVENT));
    return result;
}

static int read_stream(struct parse *parse, struct node *root)
{
    int result = skip_framing(parse);
    if (!result && parse->event.type == YAML_STREAM_END_EVENT) {
        root->text = xstrdup("");
        root->is_plain = true;
        return 0;
    }
    if (result || (result = read_node(parse, 0, root)))
        return result;
    while (!(result = skip_framing(parse)) && parse->event.type != YAML_STREAM_END_EVENT) {
        if (parse->event.type == YAML_SCALAR_EVENT && !parse->event.data.scalar.length)
            continue;
        struct node place = node_at(parse, parse->event.start_mark);
        return node_error(&place, parse->error, "a second document; keep one in each file");
    }
    return result;
}

int document_parse(const char *file, const char *bytes, size_t length, struct node *root,
                   struct error *error)
{
    AUTO(parse_free)
    struct parse parse = {.file = file, .bytes = bytes, .length = length, .error = error};
    AUTO(node_free) struct node tree = node_at(&parse, (yaml_mark_t){0});
    if (length > DOCUMENT_MAX_BYTES)
        return node_error(&tree, error, "larger than 4 MiB; use fewer, wider rules");
    if (!yaml_parser_initialize(&parse.parser))
        return error_set(error, ENOMEM, "out of memory");
    AUTO_FREE char *joined = surrogates_join(bytes, length);
    if (joined) {
        parse.bytes = joined;
        parse.length = strlen(joined);
    }
    yaml_parser_set_input_string(&parse.parser, (const unsigned char *)parse.bytes, parse.length);
    int result = read_stream(&parse, &tree);
    if (result)
        return result;
    *root = tree;
    tree = (struct node){0};
    return 0;
}
