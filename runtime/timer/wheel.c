#include "runtime/timer/wheel.h"

enum {
	TICK_BITS = 14,
	SLOT_BITS = 6,
};

struct place {
	unsigned level;
	unsigned index;
};

static uint64_t tick_of(int64_t time)
{
	return (uint64_t)time >> TICK_BITS;
}

/* A timer's place stays the same until the wheel reaches its slot, so it need not be stored. */
static struct place place_of(const struct wheel *wheel, const struct timer *timer)
{
	uint64_t tick = GREATER(tick_of(timer->when), wheel->tick);
	unsigned level = (unsigned)(63 - __builtin_clzll((tick ^ wheel->tick) | 1)) / SLOT_BITS;

	return (struct place){level, (unsigned)(tick >> (level * SLOT_BITS)) % WHEEL_SLOTS};
}

static struct place first_place(const struct wheel *wheel)
{
	unsigned level = (unsigned)__builtin_ctz(wheel->occupied_levels);

	return (struct place){level, (unsigned)__builtin_ctzll(wheel->occupied[level])};
}

static struct wheel_slot *slot_at(struct wheel *wheel, struct place place)
{
	return &wheel->slots[place.level][place.index];
}

static uint64_t first_tick_at(const struct wheel *wheel, struct place place)
{
	unsigned shift = place.level * SLOT_BITS;

	return ((wheel->tick >> shift & ~(uint64_t)(WHEEL_SLOTS - 1)) | place.index) << shift;
}

static void insert(struct wheel *wheel, struct timer *timer)
{
	struct place place = place_of(wheel, timer);
	struct wheel_slot *slot = slot_at(wheel, place);

	if (!slot->timers.first || timer->when < slot->earliest)
		slot->earliest = timer->when;
	wf_list_append(&slot->timers, &timer->link);
	wheel->occupied[place.level] |= UINT64_C(1) << place.index;
	wheel->occupied_levels |= 1U << place.level;
}

/* Empties a slot and returns what it held. */
static struct list_link *vacate(struct wheel *wheel, struct place place)
{
	struct list *timers = &slot_at(wheel, place)->timers;
	struct list_link *first = timers->first;

	*timers = (struct list){0};
	wheel->occupied[place.level] &= ~(UINT64_C(1) << place.index);
	if (!wheel->occupied[place.level])
		wheel->occupied_levels &= ~(1U << place.level);
	return first;
}

static void publish_next(struct wheel *wheel)
{
	POKE(wheel->next,
	     wheel->occupied_levels ? slot_at(wheel, first_place(wheel))->earliest : WEFT_FOREVER);
}

void wf_wheel_init(struct wheel *wheel)
{
	publish_next(wheel);
}

void wf_timer_set(struct wheel *wheel, struct timer *timer, int64_t when, int64_t recently)
{
	timer->when = when;
	POKE(timer->wheel, wheel);
	wf_spin_lock(&wheel->lock);
	if (!wheel->occupied_levels)
		wheel->tick = tick_of(recently);
	insert(wheel, timer);
	if (when < PEEK(wheel->next))
		POKE(wheel->next, when);
	wf_spin_unlock(&wheel->lock);
}

void wf_timer_clear(struct timer *timer)
{
	/* Sees the end of a firing; pairs with the store in wf_wheel_expire(). */
	struct wheel *wheel = atomic_load_explicit(&timer->wheel, memory_order_acquire);

	if (!wheel)
		return;
	wf_spin_lock(&wheel->lock);
	if (PEEK(timer->wheel)) {
		struct place place = place_of(wheel, timer);
		struct list *timers = &slot_at(wheel, place)->timers;

		wf_list_remove(timers, &timer->link);
		POKE(timer->wheel, NULL);
		if (!timers->first) {
			vacate(wheel, place);
			publish_next(wheel);
		}
	}
	wf_spin_unlock(&wheel->lock);
}

void wf_wheel_expire(struct wheel *wheel, int64_t now, uint32_t enough,
		     void (*fire)(struct timer *, void *), void *arg)
{
	uint32_t fired = 0;

	wf_spin_lock(&wheel->lock);
	while (wheel->occupied_levels && fired < enough) {
		struct place place = first_place(wheel);
		uint64_t start = first_tick_at(wheel, place);

		if (place.level ? start > tick_of(now) : slot_at(wheel, place)->earliest > now)
			break;
		wheel->tick = start;
		for (struct list_link *link = vacate(wheel, place), *next; link; link = next) {
			struct timer *timer = CONTAINER_OF(link, struct timer, link);

			next = link->next;
			if (place.level || timer->when > now) {
				insert(wheel, timer);
				continue;
			}
			fire(timer, arg);
			fired++;
			/* Gives the timer back; pairs with the load in wf_timer_clear(). */
			atomic_store_explicit(&timer->wheel, NULL, memory_order_release);
		}
	}
	if (fired < enough)
		wheel->tick = GREATER(wheel->tick, tick_of(now));
	publish_next(wheel);
	wf_spin_unlock(&wheel->lock);
}

void wf_wheel_bequeath(struct wheel *dead, struct wheel *heir)
{
	while (dead->occupied_levels) {
		struct list_link *link = vacate(dead, first_place(dead));

		for (struct list_link *next; link; link = next) {
			struct timer *timer = CONTAINER_OF(link, struct timer, link);

			next = link->next;
			wf_timer_set(heir, timer, timer->when, (int64_t)(dead->tick << TICK_BITS));
		}
	}
	publish_next(dead);
}
