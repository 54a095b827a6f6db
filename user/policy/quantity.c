#include "policy/quantity.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"

#define DIGITS "0123456789"
#define KIB 1024.0
#define MIB (KIB * KIB)
#define GIB (MIB * KIB)
#define TIB (GIB * KIB)
#define DAY_MS 86400e3

enum {
    MOST_PIDS = 4 << 20, /* the kernel's PID_MAX_LIMIT */
    MOST_CPUS = 8192,
};

struct unit {
    const char *names; /* each between spaces */
    double scale;
};

static const struct unit time_units[] = {
    {" ms ", 1},
    {"  s sec secs second seconds ", 1e3},
    {" m min mins minute minutes ", 60e3},
    {" h hour hours ", 3600e3},
    {" d day days ", DAY_MS},
    {0},
};

static const struct unit size_units[] = {
    {"  b ", 1},
    {" k kb ki kib ", KIB},
    {" m mb mi mib ", MIB},
    {" g gb gi gib ", GIB},
    {" t tb ti tib ", TIB},
    {0},
};

static const struct unit no_units[] = {{"  ", 1}, {0}};

/* Reads a number and its unit, and moves past them. Negative if there is none. */
static double take_amount(const char **text, const struct unit *units)
{
    const char *at = *text + strspn(*text, DIGITS);
    if (*at == '.' && isdigit((unsigned char)at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    if (at == *text)
        return -1;
    char number[24];
    if (snprintf(number, sizeof(number), "%.*s", (int)(at - *text), *text) >= (int)sizeof(number))
        return -1;

    at += strspn(at, " ");
    int length = 0;
    while (isalpha((unsigned char)at[length]))
        length++;
    char word[16];
    if (snprintf(word, sizeof(word), " %.*s ", length, at) >= (int)sizeof(word))
        return -1;
    *text = at + length + strspn(at + length, " ");
    for (; units->names; units++)
        if (strcasestr(units->names, word))
            return strtod(number, NULL) * units->scale;
    return -1;
}

static double whole_amount(const char *text, const struct unit *units)
{
    double amount = take_amount(&text, units);
    return *text ? -1 : amount;
}

static uint64_t rounded(double amount)
{
    uint64_t whole = (uint64_t)amount;
    return whole + (2 * (amount - (double)whole) >= 1);
}

/* Every part needs its unit: "1h30" could mean minutes or seconds. */
static double sum_of_times(const char *text)
{
    double total = *text ? 0 : -1;
    while (*text && total >= 0) {
        const char *unit = text + strspn(text, DIGITS ".");
        bool has_unit = isalpha((unsigned char)unit[strspn(unit, " ")]);
        double part = has_unit ? take_amount(&text, time_units) : -1;
        total = part < 0 ? -1 : total + part;
    }
    return total;
}

int quantity_parse_duration(const char *text, uint64_t *milliseconds, struct error *error)
{
    double total = whole_amount(text, time_units);
    if (total < 0)
        total = sum_of_times(text);
    if (total < 0 || total > 3650 * DAY_MS || (total > 0 && total < 1))
        return error_set(
            error, EINVAL,
            "\"%.200s\" is not a time from 1ms to 3650d; write one such as 90s, 10m or "
            "1h30m",
            text);
    *milliseconds = rounded(total);
    return 0;
}

int quantity_parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    double amount = whole_amount(text, size_units);
    if (amount < MIB || amount > KIB * TIB)
        return error_set(error, EINVAL,
                         "\"%.200s\" is not a size from 1M to 1024T; write one such as 512M or 2G",
                         text);
    *bytes = rounded(amount);
    return 0;
}

int quantity_parse_count(const char *text, uint64_t *count, struct error *error)
{
    /* JSON writers give 512.0, but 1.000 may mean a thousand. */
    const char *point = strchr(text, '.');
    double amount = point && strcmp(point, ".0") != 0 ? -1 : whole_amount(text, no_units);
    if (amount < 1 || amount > MOST_PIDS)
        return error_set(error, EINVAL, "\"%.200s\" is not a count; write a whole number, 1 to %d",
                         text, MOST_PIDS);
    *count = rounded(amount);
    return 0;
}

int quantity_parse_cpus(const char *text, uint64_t *millicpus, struct error *error)
{
    double amount = whole_amount(text, no_units);
    if (amount < 0.01 || amount > MOST_CPUS)
        return error_set(error, EINVAL,
                         "\"%.200s\" is not a number of CPUs from 0.01 to %d; write one such as 2 "
                         "or 0.5",
                         text, MOST_CPUS);
    *millicpus = rounded(amount * 1000);
    return 0;
}
