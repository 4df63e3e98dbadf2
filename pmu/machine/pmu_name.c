/* Splits PMU names into a stem and a number, and sorts them. */
#include "pmu/machine/pmu_name.h"

#include "pmu/base/array.h"
#include "pmu/base/text.h"

#include <sys/param.h>

#define DECIMAL_DIGITS "0123456789"
#define HEX_DIGITS DECIMAL_DIGITS "abcdefABCDEF"

const char *pmu_name_suffix(const struct pmu_name *name)
{
    const char *rest = name->text + name->stem_length;

    return *rest ? rest + 1 : rest;
}

static int compare_stems(const struct pmu_name *left, const struct pmu_name *right)
{
    const int order = memcmp(left->text, right->text, MIN(left->stem_length, right->stem_length));

    return order ? order : compare_u64(left->stem_length, right->stem_length);
}

bool pmu_names_are_siblings(const struct pmu_name *left, const struct pmu_name *right)
{
    return *pmu_name_suffix(left) && *pmu_name_suffix(right) && compare_stems(left, right) == 0;
}

/* Compares by length and then by digits, which works for decimal and hex and cannot overflow. */
static int compare_numbers(const char *left, const char *right)
{
    if (!*left || !*right)
        return compare_u64(*left != '\0', *right != '\0');
    left += strspn(left, "0");
    right += strspn(right, "0");

    const int order = compare_u64(strlen(left), strlen(right));
    return order ? order : strcasecmp(left, right);
}

static int compare_names(const void *left_name, const void *right_name)
{
    const struct pmu_name *left = left_name;
    const struct pmu_name *right = right_name;
    int order = compare_stems(left, right);

    if (!order)
        order = compare_numbers(pmu_name_suffix(left), pmu_name_suffix(right));
    return order ? order : strcmp(left->text, right->text);
}

static size_t stem_length_if_hex(const char *text)
{
    const char *underscore = strrchr(text, '_');

    if (!underscore || !underscore[1] || underscore[1 + strspn(underscore + 1, HEX_DIGITS)])
        return strlen(text);
    return (size_t)(underscore - text);
}

/*
 * Makes the suffix part of the stem again where it is a word, such as "df", and not a hex number.
 */
static void restore_word_suffixes(struct pmu_name *siblings, size_t count)
{
    uint64_t lengths_with_digits = 0;

    for (size_t i = 0; i < count; i++) {
        const char *suffix = pmu_name_suffix(&siblings[i]);

        if (strpbrk(suffix, DECIMAL_DIGITS))
            lengths_with_digits |= UINT64_C(1) << MIN(strlen(suffix), 63);
    }
    for (size_t i = 0; i < count; i++) {
        if (!(lengths_with_digits >> MIN(strlen(pmu_name_suffix(&siblings[i])), 63) & 1))
            siblings[i].stem_length = strlen(siblings[i].text);
    }
}

void pmu_names_sort(struct pmu_name *names, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        names[i].stem_length = stem_length_if_hex(names[i].text);
    qsort(names, count, sizeof *names, compare_names);

    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !compare_stems(&names[first], &names[end]);)
            end++;
        restore_word_suffixes(names + first, end - first);
    }
    qsort(names, count, sizeof *names, compare_names);
}
