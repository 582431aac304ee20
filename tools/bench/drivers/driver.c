// The C side of everything.py, and the twin of driver.rs.
#include <annfile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void check(annfile_status status) {
    if (!status) return;
    fprintf(stderr, "%s\n", annfile_error_message());
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static annfile_vectors read_vectors(const char *path, size_t dim) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) exit(1);
    size_t bytes = ftell(file);
    float *values = malloc(bytes);
    rewind(file);
    if (!values || fread(values, 1, bytes, file) != bytes) exit(1);
    fclose(file);
    return (annfile_vectors){.values = values, .count = bytes / sizeof(float) / dim, .dim = dim};
}

int main(int count, char **words) {
    if (count != 10) return fputs("usage: driver JOB INDEX VECTORS DIM CALLS K EXACT RADIUS WHERE\n", stderr), 2;
    const char *job = words[1], *path = words[2];
    size_t dim = atol(words[4]), calls = atol(words[5]), k = atol(words[6]);
    annfile_vectors all = read_vectors(words[3], dim), one = {.count = 1, .dim = dim};
    annfile_filter *filter = NULL;
    if (*words[9]) check(annfile_filter_new(words[9], NULL, 0, &filter));
    annfile_search_options wish = {
        .exact = atoi(words[7]), .has_radius = true, .radius = atof(words[8]), .filter = filter, .threads = 1};
    annfile_index *index = NULL, *other;
    if (strcmp(job, "build")) check(annfile_open(path, &index));

    double *seconds = malloc(calls * sizeof(double));
    for (uint64_t call = 0; call < calls; call++) {
        one.values = (const float *)all.values + call % all.count * dim;
        double start = now();
        if (!strcmp(job, "single")) {
            annfile_hits *hits;
            check(annfile_search(index, one.values, dim, k, &wish, &hits));
            annfile_hits_free(hits);
        } else if (!strcmp(job, "batch")) {
            annfile_answers *answers;
            check(annfile_search_batch(index, &all, k, &wish, &answers));
            annfile_answers_free(answers);
        } else if (!strcmp(job, "build")) {
            check(annfile_build(path, &(annfile_rows){.vectors = all}, &(annfile_build_options){.overwrite = true}, NULL));
        } else if (!strcmp(job, "open")) {
            check(annfile_open(path, &other));
            annfile_close(other);
        } else if (!strcmp(job, "add") || !strcmp(job, "delete")) {
            annfile_transaction *transaction;
            check(annfile_begin(index, NULL, &transaction));
            check(!strcmp(job, "add") ? annfile_add(transaction, &(annfile_rows){.vectors = one}, NULL)
                                      : annfile_delete(transaction, (annfile_ids){.numbers = &call}, 1, NULL));
            check(annfile_commit(transaction, NULL));
        } else if (!strcmp(job, "compact")) {
            check(annfile_compact(index, NULL));
        } else if (!strcmp(job, "fsck")) {
            check(annfile_fsck(path, NULL));
        } else {
            return fprintf(stderr, "unknown job %s\n", job), 2;
        }
        seconds[call] = now() - start;
    }
    for (size_t call = 0; call < calls; call++) printf("%.9f\n", seconds[call]);
}
