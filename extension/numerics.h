/* Makes SQL numerics of the extension's exact numbers. */
#ifndef RANKING_NUMERICS_H
#define RANKING_NUMERICS_H

#include "common/base/text.h"

extern Datum numeric_of(Text number);

/* The result has no trailing zeros. */
extern Datum numeric_of_millionths(int128 millionths);

#endif
