#pragma once

#define M_PURGE (-101)

int mallopt(int, int);
