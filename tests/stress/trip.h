/* What an app does with the library, as lists of steps on tiny models in files. A step asserts
 * nothing, so any thread may take it, and one that has failed may be taken again. */
#ifndef TESTS_STRESS_TRIP_H
#define TESTS_STRESS_TRIP_H

#include "junco.h"

#include "support/tiny_model.h"

#include <stdio.h>

enum { MAX_STEPS = 20, TRIP_PATH = 64 };

typedef struct site {
    char folder[32];
    char model[TRIP_PATH], mmproj[TRIP_PATH], saved[TRIP_PATH], cache[TRIP_PATH];
    FILE *model_file;
    uint64_t smallest_budget_bytes;
} site;

/* Set the first field and zero the rest. */
typedef struct trip {
    const site *at;
    junco_engine *engine;
    junco_conversation *conversation;
    junco_message *message;
    uint64_t digest; /* each step adds all that the library gave it */
    float logits[TINY_VOCAB];
    junco_error error;
} trip;

typedef struct trip_step {
    const char *name;
    junco_status (*take)(trip *t);
} trip_step;

#define STEP(function) {#function, function}

typedef struct route {
    const char *name;
    tiny_options model;
    trip_step steps[MAX_STEPS]; /* up to one with no name */
} route;

extern const route CHAT, TOOLS, MEDIA, STREAMED, INSPECTION;

/* These are in devices.c. They take the fake GPU, and NNAPI's route to the fake of that. */
extern const route ON_GPU, ON_NPU;

/* Writes the route's model to a new folder. Both abort on failure. */
site site_make(const route *r);
void site_remove(site *s);

/* Takes each step from `first` on, and stops at a failure. */
junco_status trip_follow(trip *t, const trip_step *first);
void trip_close(trip *t);

#endif
