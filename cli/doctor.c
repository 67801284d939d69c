/* What this machine has for junco, and what it lacks. */
#include "cli.h"

#include <string.h>

static void print_finding(void *user, const junco_finding *f)
{
    (void)user;
    printf("%-8s %-19s %s%s", f->kind, f->name, f->is_present ? "yes" : "no",
           !*f->detail     ? ""
           : f->is_present ? "  "
                           : "   ");
    write_text(stdout, f->detail, strlen(f->detail));
    putchar('\n');
}

static void json_finding(void *user, const junco_finding *f)
{
    printf("%s{\"kind\": \"%s\", \"name\": \"%s\", \"is_present\": %s, \"detail\": ",
           (*(size_t *)user)++ ? ", " : "", f->kind, f->name, f->is_present ? "true" : "false");
    json_optional(f->detail);
    putchar('}');
}

static void survey_own_libraries(void (*show)(void *, const junco_finding *), size_t *n_shown)
{
    static const junco_finding libraries[] = {
        {"library", "libedit", HAS_LIBEDIT, "line editing in a chat"},
        {"library", "libturbojpeg", HAS_TURBOJPEG, "JPEG files"},
        {"library", "libspng", HAS_SPNG, "PNG files"},
        {"library", "libsndfile", HAS_SNDFILE, "FLAC and Ogg files"},
        {"library", "libmpg123", HAS_MPG123, "MP3 files"},
    };
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        show(n_shown, &libraries[i]);
    }
}

static void survey_command(void (*show)(void *, const junco_finding *), size_t *n_shown,
                           const char *name, bool (*can_run)(void))
{
    complaint heard = {""};
    divert_failures(&heard);
    const bool is_present = can_run();
    divert_failures(NULL);
    show(n_shown, &(junco_finding){"command", name, is_present, heard.line});
}

bool doctor_command(const settings *s)
{
    void (*show)(void *, const junco_finding *) = s->json ? json_finding : print_finding;
    size_t n_shown = 0;
    junco_error error;
    printf(s->json ? "{\"version\": \"%s\", \"findings\": [" : "junco %s\n", junco_version());
    const bool ok = succeeded(junco_survey(&s->engine, show, &n_shown, &error), &error);
    survey_own_libraries(show, &n_shown);
    survey_command(show, &n_shown, "pull", can_pull);
    survey_command(show, &n_shown, "serve", can_serve);
    fputs(s->json ? "]}\n" : "", stdout);
    return ok;
}
