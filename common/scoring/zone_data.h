/* Builds zones from PostgreSQL's own data. They last as long as the process. */
#ifndef RANKING_ZONE_DATA_H
#define RANKING_ZONE_DATA_H

#include "common/base/text.h"
#include "common/scoring/zone.h"

/* On the main thread: any zone that PostgreSQL knows, or else an ERROR. */
extern const Zone *zone_named(const char *name);

/* On the main thread: reads every IANA zone, unless this process already has. */
extern void iana_zones_load(void);

/*
 * The IANA zone of this name, in any case, or NULL. Other threads may call this only after
 * iana_zones_load.
 */
extern const Zone *iana_zone(Text name);
extern const char *iana_zone_name(Text name); /* its name as IANA spells it */

#endif
