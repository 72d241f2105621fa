/* Defines the ranking.* settings, whose values are in common/base/settings.h. */
#ifndef RANKING_DEFINE_SETTINGS_H
#define RANKING_DEFINE_SETTINGS_H

extern void settings_define(void);

#endif
