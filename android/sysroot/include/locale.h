#pragma once

#define LC_CTYPE 0

char *setlocale(int, const char *);
