#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

enum {
    LONGEST_WORD = 40,
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Counts insertions, deletions, replacements and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] =
                least(cost[i - 1][j - 1] + differs, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

const char *suggest_nearest(const char *word, const char *const *choices)
{
    size_t length = strlen(word);
    const char *nearest = NULL;
    size_t nearest_distance = SIZE_MAX;
    for (; *choices && length <= LONGEST_WORD; choices++) {
        size_t choice_length = strlen(*choices);
        if (choice_length > LONGEST_WORD)
            continue;
        size_t distance = edit_distance(word, length, *choices, choice_length);
        size_t shared = least(length, choice_length);
        bool is_close = distance <= (shared > 4 ? 2U : 1U) ||
                        (shared >= 3 && !strncasecmp(word, *choices, shared));
        if (is_close && distance < nearest_distance) {
            nearest = *choices;
            nearest_distance = distance;
        }
    }
    return nearest;
}

char *suggest_choice(const char *word, const char *const *choices)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *nearest = suggest_nearest(word, choices);
    if (nearest)
        buffer_printf(&text, "did you mean \"%s\"?", nearest);
    for (size_t i = 0; !nearest && choices[i]; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "use one of: ", choices[i]);
    return buffer_take(&text);
}
