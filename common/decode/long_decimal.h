/*
 * Exact arithmetic for the rare line whose numbers are too long for machine types. Signs are
 * ignored.
 */
#ifndef RANKING_LONG_DECIMAL_H
#define RANKING_LONG_DECIMAL_H

#include "common/base/decimal.h"

/* Returns a * b in millionths, rounded half up, or -1 if the product is more than the limit. */
extern int64 long_product(const Decimal *a, const Decimal *b, int64 limit);

/*
 * Returns log10(a * b * scale) in millionths. The scale is in millionths; the product is at least
 * 1.
 */
extern int64 long_logarithm(const Decimal *a, const Decimal *b, int64 scale);

#endif
