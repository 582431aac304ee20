// Builds an index of 10 rows, and prints the nanoseconds of one search: the mean of the best round.
#include <annfile.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

enum { ROWS = 10, DIM = 16, ROUNDS = 200, CALLS = 1000 };

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int fail(void) {
    fprintf(stderr, "failed: %s\n", annfile_error_message());
    return 1;
}

int main(void) {
    float values[ROWS * DIM], query[DIM];
    for (int i = 0; i < ROWS * DIM; i++) values[i] = (i * 37 % 101) / 101.0f;
    for (int i = 0; i < DIM; i++) query[i] = 0.5f;
    annfile_rows rows = {.vectors = {.values = values, .count = ROWS, .dim = DIM}};
    annfile_index *index;
    if (annfile_build("ten.ann", &rows, &(annfile_build_options){.overwrite = true}, NULL)) return fail();
    if (annfile_open("ten.ann", &index)) return fail();

    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double start = nanoseconds();
        for (int call = 0; call < CALLS; call++) {
            annfile_hits *hits;
            if (annfile_search(index, query, DIM, 10, NULL, &hits) || hits->count != 10) return fail();
            annfile_hits_free(hits);
        }
        double mean = (nanoseconds() - start) / CALLS;
        if (mean < best) best = mean;
    }
    printf("%.0f\n", best);
    annfile_close(index);
}
