/* Who may ask. A web page can make a browser send requests to this machine: from the page's own
 * origin, which the Origin header gives away, or under a name that its owner has pointed here,
 * which the Host header does. */
#include "serve/serve.h"

#include <arpa/inet.h>
#include <string.h>

static bool is_listed(const char *list, const char *word)
{
    for (const char *at = list; at && *at; at += strspn(at, ", ")) {
        const size_t size = strcspn(at, ", ");
        if ((size == 1 && *at == '*') ||
            (size > 0 && size == strlen(word) && strncasecmp(at, word, size) == 0)) {
            return true;
        }
        at += size;
    }
    return false;
}

bool check_host(const settings *s, const char *host, problem *p)
{
    if (!host) { /* which no browser leaves out */
        return true;
    }
    const bool is_ipv6 = *host == '[';
    const size_t size = strcspn(host + is_ipv6, is_ipv6 ? "]" : ":");
    char name[256];
    snprintf(name, sizeof name, "%.*s", size < sizeof name ? (int)size : 0, host + is_ipv6);
    return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, name, &(struct in6_addr){0}) == 1 ||
           strcasecmp(name, "localhost") == 0 || is_listed(s->allowed_hosts, name) ||
           refuse(p, 403, "host_not_allowed",
                  "the server does not answer to the name \"%s\"; use its address, or start it "
                  "with --allow-host",
                  name);
}

bool check_origin(const settings *s, const char *origin, problem *p)
{
    return !origin || is_listed(s->allowed_origins, origin) ||
           refuse(p, 403, "origin_not_allowed",
                  "pages from \"%.200s\" may not use the server; start it with --allow-origin",
                  origin);
}

/* Its time depends on the length of `given`, and not on how much of that is right. */
static bool is_same_secret(const char *given, const char *secret)
{
    const size_t n_given = strlen(given);
    const size_t n_secret = strlen(secret);
    volatile unsigned difference = n_given != n_secret;
    for (size_t i = 0; i < n_given; i++) {
        difference |= (unsigned char)given[i] ^ (unsigned char)secret[i % n_secret];
    }
    return difference == 0;
}

bool check_key(const char *api_key, const char *authorization, problem *p)
{
    static const char scheme[] = "Bearer ";
    return !api_key ||
           (authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0 &&
            is_same_secret(authorization + strlen(scheme), api_key)) ||
           refuse(p, 401, "invalid_api_key",
                  "the key is missing or wrong; send the server's as `Authorization: Bearer KEY`");
}
