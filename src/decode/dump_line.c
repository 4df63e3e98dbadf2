/* Makes the line templates for the fast paths of dump. */
#include "src/decode/dump_line.h"

struct line_template line_template_of(const char *text, const char *end)
{
    const size_t length = (size_t)(end - text);
    struct line_template line = {0};

    if (length <= sizeof line.text) {
        memcpy(line.text, text, length);
        line.length = (uint8_t)length;
    }
    return line;
}
