/* Overwrites its own stack if the argument is long, so that a core dump shows no callers. */
#include <stdio.h>
#include <string.h>

static void parse_name(const char *text)
{
    char name[16];

    strcpy(name, text);
    printf("Hello, %.8s\n", name);
}

static void handle_request(const char *request)
{
    parse_name(request);
}

int main(int argc, char **argv)
{
    handle_request(argc > 1 ? argv[1] : "a name that is much too long for its buffer");
    return 0;
}
