package admin

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"parallax/internal/fault"
)

// spelling is how Pulsar's JSON writes the values of one type. What Pulsar
// holds in a Java int is read as an int32, so that its library can read it back.
type spelling[T any] struct {
	read func(what string, data json.RawMessage) (T, error)
	show func(T) any
}

// readScalar also takes a number or a boolean in quotes, which the Go library sends.
func readScalar[T bool | int32 | int64](what string, data json.RawMessage) (value T, err error) {
	if inner, err := strconv.Unquote(string(data)); err == nil && inner != "null" && json.Valid([]byte(inner)) {
		data = json.RawMessage(inner)
	}
	err = decode(data, what, &value)
	return value, err
}

// ifNegative refuses a negative number in Pulsar's words, which its clients' tests compare.
func (s spelling[T]) ifNegative(refusal string) spelling[T] {
	read := s.read
	s.read = func(what string, data json.RawMessage) (value T, err error) {
		if n, err := readScalar[int64](what, data); err == nil && n < 0 {
			return value, fault.New(fault.Precondition, "%s", refusal)
		}
		return read(what, data)
	}
	return s
}

// scale multiplies a count by its unit. A negative count stays as it is, for the rule to judge.
func scale[T ~int64](what string, n int64, unit T) (T, error) {
	if most := math.MaxInt64 / int64(unit); n > most {
		return 0, fault.New(fault.Precondition, "%s is too large: %d is more than %d", what, n, most)
	}
	if n < 0 {
		return T(n), nil
	}
	return T(n) * unit, nil
}

// unscale undoes scale.
func unscale[T ~int64](value, unit T) int64 {
	if value < 0 {
		return int64(value)
	}
	return int64(value / unit)
}

var (
	asBool  = spelling[bool]{readScalar[bool], func(on bool) any { return on }}
	asBytes = spelling[int64]{readScalar[int64], func(n int64) any { return n }}
	asCount = spelling[int]{
		func(what string, data json.RawMessage) (int, error) {
			n, err := readScalar[int32](what, data)
			return int(n), err
		},
		func(n int) any { return n },
	}
)

// asMessageSize is a number of bytes that Pulsar holds in an int.
var asMessageSize = spelling[int64]{
	func(what string, data json.RawMessage) (int64, error) {
		n, err := readScalar[int32](what, data)
		return int64(n), err
	},
	asBytes.show,
}

func countOf(unit time.Duration) spelling[time.Duration] {
	return spelling[time.Duration]{
		func(what string, data json.RawMessage) (time.Duration, error) {
			n, err := readScalar[int32](what, data)
			if err != nil {
				return 0, err
			}
			if n < 0 {
				return 0, fault.New(fault.Precondition, "the value must be 0 or more, not %d", n)
			}
			return scale(what, int64(n), unit)
		},
		func(d time.Duration) any { return unscale(d, unit) },
	}
}

// asObject spells a T as the JSON object J, which starts as blank. A field that
// J lacks is refused, as is one that convert does not allow.
func asObject[T, J any](blank J, convert func(J) (T, error), show func(T) J) spelling[T] {
	return spelling[T]{
		func(what string, data json.RawMessage) (value T, err error) {
			object := blank
			if err := formOf("policy field", &object).fillField(what, data); err != nil {
				return value, err
			}
			return convert(object)
		},
		func(value T) any { return show(value) },
	}
}
