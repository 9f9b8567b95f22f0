package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"parallax/internal/advice"
)

var userInfo = regexp.MustCompile(`//.*@`)

// addressFlags returns the flags that point a command at this run's region. Credentials are left out.
func (t *target) addressFlags() (flags []string) {
	address := t.flags.AdminURL
	if address == "" && strings.HasPrefix(t.flags.ServiceURL, "http") {
		address = t.flags.ServiceURL
	}
	switch {
	case address != "":
		flags = append(flags, "--admin-url "+shellQuote(userInfo.ReplaceAllString(address, "//")))
	case t.flags.ServiceURL != "":
		flags = append(flags, "--admin-url URL")
	}
	if t.region != "" {
		flags = append(flags, "--region "+shellQuote(t.region))
	}
	if t.credentials.trustFile != "" {
		flags = append(flags, "--tls-trust-cert-path "+shellQuote(t.credentials.trustFile))
	}
	return flags
}

// sameRegion returns those flags, each after a space.
func (t *target) sameRegion() string {
	return strings.Join(append([]string{""}, t.addressFlags()...), " ")
}

// aim adds them to the commands that a text advises: the region that wrote it cannot know how it was reached.
func (t *target) aim(text string) string { return advice.With(text, t.addressFlags()...) }

// screenOf returns a screen whose paragraphs are aimed.
func (t *target) screenOf(w io.Writer) screen {
	s := screenOf(w)
	s.target = t
	return s
}

// plainAdvice matches a command that is advised without backticks, and so has no end to add flags to.
var plainAdvice = regexp.MustCompile("(^|[^`])parallax (admin|switchover|failover) ")

// aimAdvice aims the commands that an error advises.
func (t *target) aimAdvice(err error) error {
	flags := t.sameRegion()
	if err == nil || flags == "" {
		return err
	}
	if aimed := t.aim(err.Error()); aimed != err.Error() {
		return errors.New(aimed)
	}
	if plainAdvice.MatchString(err.Error()) {
		return fmt.Errorf("%w (to reach the region that was asked, add%s)", err, flags)
	}
	return err
}
