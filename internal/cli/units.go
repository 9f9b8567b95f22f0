package cli

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"parallax/internal/units"
)

// unlimited is the size or the time that has no end.
const unlimited = units.Unlimited

// sizeFlag is a flag of bytes, such as 512M or 1G, or -1.
type sizeFlag int64

func (s *sizeFlag) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *sizeFlag) Type() string { return "size" }

func (s *sizeFlag) Set(text string) error {
	n, err := units.ParseSize(text)
	*s = sizeFlag(n)
	return err
}

// timeFlag is a flag of a length of time, such as 30s or 2w, or -1.
type timeFlag struct {
	unit  time.Duration // of a number alone
	value time.Duration
}

func (t *timeFlag) String() string { return strconv.FormatInt(t.count(), 10) }

func (t *timeFlag) Type() string { return "time" }

func (t *timeFlag) Set(text string) (err error) {
	t.value, err = units.ParseTime(text, t.unit)
	return err
}

// count returns the time in its unit.
func (t *timeFlag) count() int64 { return roundUp(t.value, t.unit) }

// roundUp counts an amount in whole units. Rounding down could turn a small
// limit into 0, which switches it off or keeps nothing.
func roundUp[T ~int64](amount, unit T) int64 {
	if amount <= 0 {
		return int64(amount)
	}
	return int64((amount-1)/unit + 1)
}

// boundedTime is a timeFlag that has no -1, and that fits the API's 32 bits of seconds.
type boundedTime struct {
	timeFlag
	least time.Duration
}

// periodFlag is the period of a rate. The API would put its default in place of 0.
func periodFlag(initial time.Duration) *boundedTime {
	return &boundedTime{timeFlag{time.Second, initial}, time.Second}
}

func (t *boundedTime) Set(text string) error {
	err := t.timeFlag.Set(text)
	if err == nil && (t.value < t.least || t.count() > math.MaxInt32) {
		return fmt.Errorf("it must be from %d to %d seconds", t.least/time.Second, math.MaxInt32)
	}
	return err
}

// rateCount is how many a rate allows, or -1. The API would take any lower number for -1.
func rateCount(n *int) *bounded[int] { return within(n, unlimited, unlimited, math.MaxInt32) }
