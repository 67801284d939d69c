#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isfinite(x) __builtin_isfinite(x)
#define isnan(x) __builtin_isnan(x)
#define signbit(x) __builtin_signbit(x)

double copysign(double, double);
double cos(double);
float cosf(float);
double exp(double);
float expf(float);
double fabs(double);
float fabsf(float);
double floor(double);
float fmaf(float, float, float);
double fmax(double, double);
float fmaxf(float, float);
double fmin(double, double);
double fmod(double, double);
float ldexpf(float, int);
long long llround(double);
double log(double);
double log10(double);
float log1pf(float);
float logf(float);
long lrintf(float);
long lround(double);
double modf(double, double *);
double nextafter(double, double);
float nextafterf(float, float);
double pow(double, double);
double round(double);
float roundf(float);
double sin(double);
float sinf(float);
double sqrt(double);
float sqrtf(float);
double tanh(double);
float tanhf(float);
