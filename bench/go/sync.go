package main

import (
	"log"
	"sync"
	"time"
)

func pingpong() float64 {
	const trips = 2_000_000
	ping, pong := make(chan int64), make(chan int64)
	start := time.Now()
	go func() {
		for value := range ping {
			pong <- value + 1
		}
	}()
	var value int64
	for range trips {
		ping <- value
		value = <-pong
	}
	expect(value, trips)
	return nsEach(start, trips)
}

// timed gives each channel operation a deadline, reusing one timer.
type timed struct{ *time.Timer }

func (t timed) send(channel chan<- int64, value int64) {
	t.Reset(time.Minute)
	select {
	case channel <- value:
	case <-t.C:
		log.Fatal("a send timed out")
	}
}

func (t timed) receive(channel <-chan int64) (value int64) {
	t.Reset(time.Minute)
	select {
	case value = <-channel:
	case <-t.C:
		log.Fatal("a receive timed out")
	}
	return value
}

func deadlines() float64 {
	const trips = 500_000
	ping, pong := make(chan int64), make(chan int64)
	start := time.Now()
	go func() {
		t := timed{time.NewTimer(time.Minute)}
		for range trips {
			t.send(pong, t.receive(ping)+1)
		}
	}()
	t := timed{time.NewTimer(time.Minute)}
	var value int64
	for range trips {
		t.send(ping, value)
		value = t.receive(pong)
	}
	expect(value, trips)
	return nsEach(start, trips)
}

// fourByFour runs four senders and four receivers, closing the channel after the senders.
func fourByFour[T any](items int, send func(chan<- T, int64), receive func(<-chan T) int64) float64 {
	channel := make(chan T, 128)
	start := time.Now()
	go func() {
		together(4, func(int) { send(channel, int64(items/4)) })
		close(channel)
	}()
	together(4, func(int) { total.Add(receive(channel)) })
	expect(total.Load(), 4*sumBelow(int64(items/4)))
	return nsEach(start, items)
}

func sendNumbers(channel chan<- int64, count int64) {
	for i := range count {
		channel <- i
	}
}

func mpmc() float64 {
	return fourByFour(4_000_000, sendNumbers, func(channel <-chan int64) (sum int64) {
		for item := range channel {
			sum += item
		}
		return sum
	})
}

func large() float64 {
	type block [128]int64
	return fourByFour(1_000_000, func(channel chan<- block, count int64) {
		var item block
		for i := range count {
			item[len(item)-1] = i
			channel <- item
		}
	}, func(channel <-chan block) (sum int64) {
		for item := range channel {
			sum += item[len(item)-1]
		}
		return sum
	})
}

func selectFour() float64 {
	const items = 2_000_000
	var channels [4]chan int64
	start := time.Now()
	for i := range channels {
		channels[i] = make(chan int64, 16)
		go sendNumbers(channels[i], items/4)
	}
	var sum, item int64
	for range items {
		select {
		case item = <-channels[0]:
		case item = <-channels[1]:
		case item = <-channels[2]:
		case item = <-channels[3]:
		}
		sum += item
	}
	expect(sum, 4*sumBelow(items/4))
	return nsEach(start, items)
}

func mutex() float64 {
	const tasks, locks = 100, 100_000
	var lock sync.Mutex
	var count int64
	start := time.Now()
	together(tasks, func(int) {
		for range locks {
			lock.Lock()
			count++
			lock.Unlock()
		}
	})
	expect(count, tasks*locks)
	return nsEach(start, tasks*locks)
}

func rwlock() float64 {
	const tasks, locks, writeEvery = 100, 50_000, 100
	var lock sync.RWMutex
	var left, right int64
	start := time.Now()
	together(tasks, func(int) {
		for i := range locks {
			if i%writeEvery == 0 {
				lock.Lock()
				left++
				right++
				lock.Unlock()
			} else {
				lock.RLock()
				expect(left, right)
				lock.RUnlock()
			}
		}
	})
	expect(left, tasks*locks/writeEvery)
	return nsEach(start, tasks*locks)
}
