#include "serve/serve.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

bool open_listener(listener *out, const char *host, unsigned port)
{
    *out = (listener){.fd = -1};
    host = !host || strcmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    const bool is_ipv6 = strchr(host, ':') != NULL;
    const int family = is_ipv6 ? AF_INET6 : AF_INET;
    address at = {.v6 = {.sin6_family = (sa_family_t)family}};
    socklen_t size = is_ipv6 ? sizeof at.v6 : sizeof at.v4;
    in_port_t *port_field = is_ipv6 ? &at.v6.sin6_port : &at.v4.sin_port;
    *port_field = htons((uint16_t)port);
    if (inet_pton(family, host, is_ipv6 ? (void *)&at.v6.sin6_addr : &at.v4.sin_addr) != 1) {
        return complain("--host takes an address such as 127.0.0.1, ::1 or 0.0.0.0, not \"%s\"",
                        host);
    }
    out->fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (out->fd < 0 || setsockopt(out->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(out->fd, &at.any, size) != 0 || listen(out->fd, SOMAXCONN) != 0 ||
        getsockname(out->fd, &at.any, &size) != 0) {
        return complain("cannot listen on port %u of %s: %s; choose another with --port or --host",
                        port, host, strerror(errno));
    }
    out->port = ntohs(*port_field);
    out->is_loopback = is_ipv6 ? IN6_IS_ADDR_LOOPBACK(&at.v6.sin6_addr)
                               : ntohl(at.v4.sin_addr.s_addr) >> 24 == 127;
    snprintf(out->url, sizeof out->url, "http://%s%s%s:%u", is_ipv6 ? "[" : "", host,
             is_ipv6 ? "]" : "", out->port);
    return true;
}

bool has_hung_up(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
}
