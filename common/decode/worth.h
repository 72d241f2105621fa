/* What one line of an event is worth to its signal. */
#ifndef RANKING_WORTH_H
#define RANKING_WORTH_H

#include "common/scoring/board.h"
#include "common/base/decimal.h"

/*
 * Sets worth, in millionths, or returns which limit is passed. price may be NULL unless the signal
 * needs one.
 */
extern const char *line_worth(const Signal *signal, const Decimal *price, const Decimal *quantity,
                              int64 *worth);

static inline bool
signal_needs_price(const Signal *signal)
{
	return signal->value == VALUE_AMOUNT || signal->value == VALUE_LOG_AMOUNT;
}

#endif
