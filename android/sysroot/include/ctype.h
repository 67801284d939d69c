#pragma once

int isspace(int);
int isxdigit(int);
int toupper(int);
