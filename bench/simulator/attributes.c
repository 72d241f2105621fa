/* Derives attributes from an event's other fields, so that the traffic is the same without them. */
#include <math.h>
#include <stdio.h>

#include "bench/simulator/attributes.h"

#define COUNTRIES 50
#define AGE_BANDS 10

static const char countries[COUNTRIES * 2 + 1] =
	"USKRJPDEGBFRBRINCAAUMXITESNLIDTRPLSETWTHVNPHMYSGCH"
	"BEATNODKFIIEPTCZGRROHUARCLCOPEZANGEGSAAEILNZHKUAKE";

/* The k-th country has about 1/k of the first one's shoppers. */
static size_t
country_of(uint64_t shopper)
{
	return (size_t) pow(COUNTRIES + 1, (double) (shopper >> 11) * 0x1p-53) - 1;
}

/* A shopper keeps one country and one age, but may use either platform. */
char *
write_attributes(char *out, const Event *event)
{
	uint64_t shopper = scramble(event->user + UINT64_C(0x5bd1e995));
	int age = 15 + 5 * (int) (scramble(shopper) % AGE_BANDS);
	bool in_app = scramble(shopper + event->at_ms) % 3 > 0;

	return out + sprintf(out, ",\"country\":\"%.2s\",\"age\":\"%d-%d\",\"platform\":\"%s\"",
	                     &countries[2 * country_of(shopper)], age, age + 4, in_app ? "app" : "web");
}
