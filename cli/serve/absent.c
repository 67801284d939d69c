/* In place of the server, in a build without its libraries. */
#include "cli.h"

bool can_serve(void)
{
    return complain("this junco was built without the server; on Linux, install libmicrohttpd-dev "
                    "and libjansson-dev, and build junco again");
}

bool serve_command(const settings *s)
{
    (void)s;
    return can_serve();
}
