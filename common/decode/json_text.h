/* Scans JSON whose structure the parser has already accepted. */
#ifndef RANKING_JSON_TEXT_H
#define RANKING_JSON_TEXT_H

#include "common/base/text.h"
#include "common/decode/scratch.h"

/* The whole text of the array or object that begins here. */
extern Text json_container(const char *start);

/*
 * Within an object, from just after its brace or after a value: where the next member's value
 * begins, or NULL if there is none.
 */
extern const char *json_next_value(const char *at);

/*
 * Puts quotes around the inside of a string, and escapes the backslash of each \u that is half of a
 * surrogate pair.
 */
extern Text json_quote_surrogates(Scratch *scratch, Text inside);

#endif
