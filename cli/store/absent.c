/* In place of the store, in the command that is built for `adb shell`: Android gives a program no
 * libcurl or libcrypto. */
#include "cli.h"

#include <string.h>
#include <unistd.h>

static bool refuse(const settings *s)
{
    (void)s;
    return complain("this junco, for Android, has no model store; pull the model on a computer, "
                    "copy it with `junco push` or `adb push`, and give its path");
}

bool with_stored_models(settings *s, command which, bool (*run)(const settings *s))
{
    (void)which;
    for (size_t i = 0; i < s->n_models; i++) {
        const char *word = s->models[i];
        if (word[strcspn(word, ":/")] == ':' && access(word, F_OK) != 0) {
            return refuse(s);
        }
    }
    return s->sha256 ? refuse(s) : run(s);
}

bool can_pull(void)
{
    return refuse(NULL);
}

bool pull_command(const settings *s)
{
    return refuse(s);
}

bool list_command(const settings *s)
{
    return refuse(s);
}

bool remove_command(const settings *s)
{
    return refuse(s);
}

bool verify_command(const settings *s)
{
    return refuse(s);
}

bool push_command(const settings *s)
{
    return refuse(s);
}
