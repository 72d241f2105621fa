/* The value of one line of an event, by the rule of its signal. */
#ifndef RANKING_LINE_VALUE_H
#define RANKING_LINE_VALUE_H

#include "common/scoring/board.h"
#include "common/base/decimal.h"

/*
 * Sets the value, in millionths, or returns which limit is passed. price may be NULL unless the
 * signal needs one.
 */
extern const char *line_value(const Signal *signal, const Decimal *price, const Decimal *quantity,
                              int64 *value);

static inline bool
signal_needs_price(const Signal *signal)
{
	return signal->value == VALUE_AMOUNT || signal->value == VALUE_LOG_AMOUNT;
}

#endif
