package policy

import (
	"errors"
	"fmt"
	"strconv"

	"parallax/internal/names"
)

// maxMicros is in the year 9999. A clock that followed a later stamp could overflow.
const maxMicros = 253_370_764_800_000_000

// Check returns why no edits and merges could have made the record, or nil.
func (r Record) Check() error {
	if !r.Live() && len(r.Fields)+len(r.Counts)+len(r.Lists) > 0 {
		return errors.New("it is deleted, and yet has values")
	}
	if err := r.Exists.Stamp.check(); err != nil {
		return err
	}
	if r.Exists.Replaced.Compare(r.Exists.Stamp) >= 0 || r.Exists.Life != (Stamp{}) {
		return errors.New("its creation or deletion is no later than what that replaced")
	}
	for _, e := range r.edits() {
		if err := e.check(); err != nil {
			return fmt.Errorf("%.20s %.100q: %w", e.Kind, e.Name, err)
		}
		if e.Life.Compare(r.Exists.Stamp) > 0 {
			return fmt.Errorf("%s %.100q belongs to a later life than the record's", e.Kind, e.Name)
		}
	}
	for region, micros := range r.Buried {
		if err := (Stamp{micros, region}).check(); err != nil {
			return err
		}
	}
	return nil
}

func (e Edit) check() error {
	valid := false
	switch e.Kind {
	case TheCreation:
		valid = e.Value == "true" && e.Life == e.Stamp && e.Place == Place{Kind: TheCreation}
	case AField:
		valid = e.Member == ""
	case ACount:
		valid = e.Member == "" && e.count() > 0 && strconv.Itoa(e.count()) == e.Value
	case AMember:
		valid = e.Value == "true" || e.Value == "false"
	}
	if !valid || e.Fate < Unseen || e.Fate > Overwritten {
		return fmt.Errorf("%.100q is not a value that it can have", e.Value)
	}
	return errors.Join(e.Stamp.check(), e.Life.check())
}

func (s Stamp) check() error {
	if s.Micros <= 0 || s.Micros > maxMicros {
		return fmt.Errorf("a stamp's time, %d, is out of range", s.Micros)
	}
	return names.CheckCluster(s.Region)
}
