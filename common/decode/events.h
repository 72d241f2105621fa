/* Reads one event. */
#ifndef RANKING_EVENTS_H
#define RANKING_EVENTS_H

#include "common/decode/event.h"
#include "common/decode/mapping.h"

/* Reads the event whose row is in hand, with its lines, and gives it its outcome. */
extern void event_read(FieldReader *reader, const Mapping *mapping, Event *event);

/* Gives an ignored message the row and version that it has, if both can be read. */
extern void event_read_row(FieldReader *reader, const Mapping *mapping, Event *event);

#endif
