/* It scans and keeps no index: attention does thousands of times as much for each token held. */
#include "generate/lookup.h"

jn_match jn_lookup(const jn_tokens *held, junco_token latest)
{
    const junco_token *text = held->items;
    const size_t count = held->count;
    jn_match match = {0};
    size_t source = 0;
    for (size_t at = count; at-- > 0 && match.n_matched < JN_LONGEST_MATCH;) {
        size_t n = text[at] == latest;
        while (n > 0 && n <= at && n < JN_LONGEST_MATCH && text[at - n] == text[count - n]) {
            n++;
        }
        if (n > match.n_matched) {
            match.n_matched = n;
            source = at + 1;
        }
    }
    /* A match that runs into the end of the text goes on into its own drafts. */
    for (; match.n_matched > 0 && match.n_drafts < JUNCO_MAX_DRAFT_TOKENS; source++) {
        const junco_token token = source < count    ? text[source]
                                  : source == count ? latest
                                                    : match.drafts[source - count - 1];
        if (token < 0) {
            break;
        }
        match.drafts[match.n_drafts++] = token;
    }
    return match;
}
