// Searches of an index that is large enough for a graph, against a plain scan.
#include "check.h"
#include <math.h>
#include <pthread.h>

enum { ROWS = 3000, DIM = 12, QUERIES = 50, K = 10 };

static float vectors[ROWS + QUERIES][DIM];
static const annfile_vectors queries = {.values = vectors[ROWS], .count = QUERIES, .dim = DIM};

static double distance(size_t query, uint64_t row) {
    double sum = 0;
    for (int i = 0; i < DIM; i++) sum += pow(vectors[ROWS + query][i] - vectors[row][i], 2);
    return sqrt(sum);
}

// The share of the hits that are among the nearest of the first `eligible` rows.
static double recall(const annfile_answers *answers, uint64_t eligible) {
    size_t right = 0;
    CHECK(answers->count == QUERIES);
    for (size_t query = 0; query < QUERIES; query++) {
        static double all[ROWS];
        for (uint64_t row = 0; row < eligible; row++) all[row] = distance(query, row);
        const annfile_hits *found = &answers->queries[query];
        CHECK(found->count == K);
        for (const annfile_hit *hit = found->hits; hit < found->hits + K; hit++) {
            CHECK(hit->id.number < eligible && !hit->id.text.bytes);
            CHECK(fabs(hit->distance - all[hit->id.number]) < 1e-5);
            CHECK(hit == found->hits || hit[-1].distance < hit->distance);
            size_t nearer = 0;
            for (uint64_t row = 0; row < eligible; row++) nearer += all[row] < all[hit->id.number];
            right += nearer < K;
        }
    }
    return (double)right / (QUERIES * K);
}

static double recall_with(const annfile_index *index, annfile_search_options options, uint64_t eligible) {
    annfile_answers *answers;
    OK(annfile_search_batch(index, &queries, K, &options, &answers));
    double share = recall(answers, eligible);
    annfile_answers_free(answers);
    return share;
}

static annfile_index *build_in_batches(void) {
    uint32_t state = 1;
    for (int i = 0; i < (ROWS + QUERIES) * DIM; i++) {
        state = state * 1664525 + 1013904223;
        vectors[i / DIM][i % DIM] = (state >> 8) / 16777216.0f;
    }
    annfile_builder *builder;
    OK(annfile_builder_new("random.ann", DIM, ANNFILE_F32, NULL, &builder));
    for (int first = 0; first < ROWS; first += 1000) {
        annfile_rows rows = {.vectors = {.values = vectors[first], .count = 1000, .dim = DIM}};
        OK(annfile_builder_add(builder, &rows));
    }
    annfile_index *index;
    OK(annfile_builder_finish(builder, &index));
    return index;
}

static void *single_queries_match_a_batch(void *index) {
    annfile_answers *answers;
    OK(annfile_search_batch(index, &queries, K, NULL, &answers));
    for (size_t query = 0; query < QUERIES; query++) {
        annfile_hits *alone;
        OK(annfile_search(index, vectors[ROWS + query], DIM, K, NULL, &alone));
        CHECK(alone->count == K && alone->field_count == 0);
        CHECK(memcmp(alone->hits, answers->queries[query].hits, K * sizeof(annfile_hit)) == 0);
        annfile_hits_free(alone);
    }
    annfile_answers_free(answers);
    return NULL;
}

static void filters_choose_rows(const annfile_index *index) {
    annfile_filter *filter;
    OK(annfile_filter_new("id < ?", &(annfile_value){.type = ANNFILE_INTEGER, .integer = 100}, 1, &filter));
    annfile_search_options options = {.filter = filter, .exact = true};
    CHECK(recall_with(index, options, 100) == 1);
    uint64_t matches;
    OK(annfile_filter_prepare(filter, index, &matches));
    CHECK(matches == 100 && recall_with(index, options, 100) == 1);
    annfile_filter_free(filter);
}

static void short_answers_outlive_their_index(void) {
    annfile_index *index = four_points("short.ann");
    annfile_hits *all, *near, *none;
    OK(annfile_search(index, &(float){1.5f}, 1, SIZE_MAX, NULL, &all));
    OK(annfile_search(index, &(float){2}, 1, 4, &(annfile_search_options){.has_radius = true}, &near));
    OK(annfile_search(index, &(float){2}, 1, 0, NULL, &none));
    annfile_close(index);
    CHECK(all->count == 4 && all->hits[0].id.number == 1 && all->hits[1].id.number == 2);
    CHECK(near->count == 1 && near->hits[0].id.number == 2 && none->count == 0);
    annfile_hits_free(all);
    annfile_hits_free(near);
    annfile_hits_free(none);
}

void test_searches(void) {
    annfile_index *index = build_in_batches();
    CHECK(recall_with(index, (annfile_search_options){.exact = true, .threads = 1}, ROWS) == 1);
    CHECK(recall_with(index, (annfile_search_options){.recall = 0.95}, ROWS) >= 0.95);
    CHECK(recall_with(index, (annfile_search_options){.effort = 150}, ROWS) >= 0.99);
    filters_choose_rows(index);

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, single_queries_match_a_batch, index) == 0);
    single_queries_match_a_batch(index);
    CHECK(pthread_join(thread, NULL) == 0);
    annfile_close(index);

    short_answers_outlive_their_index();
}
