#pragma once

#define FNM_PERIOD 4
#define FNM_CASEFOLD 16

int fnmatch(const char *, const char *, int);
