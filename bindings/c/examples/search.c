// Builds a small index with a field, changes it, searches it with a filter, and checks the file.
#include <annfile.h>
#include <stdio.h>
#include <stdlib.h>

static void check(annfile_status status) {
    if (status != ANNFILE_OK) {
        fprintf(stderr, "annfile: %s\n", annfile_error_message());
        exit(1);
    }
}

int main(void) {
    const float vectors[] = {0, 0, 3, 4, 6, 8, 5, 12};
    const annfile_text titles[] = {
        annfile_text_of("Metropolis"), annfile_text_of("Alien"), annfile_text_of("Brazil"), annfile_text_of("Up"),
    };
    const annfile_value years[] = {
        {.type = ANNFILE_INTEGER, .integer = 1927},
        {.type = ANNFILE_INTEGER, .integer = 1979},
        {.type = ANNFILE_INTEGER, .integer = 1985},
        {.type = ANNFILE_INTEGER, .integer = 2009},
    };
    const annfile_rows rows = {
        .vectors = {.values = vectors, .count = 4, .dim = 2},
        .ids.texts = titles,
        .columns = &(annfile_column){.name = "year", .type = ANNFILE_INTEGER, .values = years},
        .column_count = 1,
    };
    check(annfile_build("films.ann", &rows, &(annfile_build_options){.overwrite = true}, NULL));

    annfile_index *index;
    check(annfile_open("films.ann", &index));

    annfile_transaction *transaction;
    check(annfile_begin(index, NULL, &transaction));
    check(annfile_delete(transaction, (annfile_ids){.texts = &titles[2]}, 1, NULL));
    check(annfile_commit(transaction, NULL));
    check(annfile_refresh(index, NULL));

    annfile_filter *recent;
    check(annfile_filter_new("year >= ?", &(annfile_value){.type = ANNFILE_INTEGER, .integer = 1970}, 1, &recent));

    const float query[] = {0, 0};
    const annfile_search_options options = {.filter = recent, .with_fields = true};
    annfile_hits *found;
    check(annfile_search(index, query, 2, 10, &options, &found));
    for (size_t rank = 0; rank < found->count; rank++) {
        const annfile_hit *hit = &found->hits[rank];
        printf("%s (%lld) at %g\n", hit->id.text.bytes, (long long)hit->fields[0].integer, hit->distance);
    }
    annfile_hits_free(found);
    annfile_filter_free(recent);
    annfile_close(index);

    check(annfile_fsck("films.ann", NULL));
}
