package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
	"github.com/spf13/cobra"

	"parallax/internal/units"
)

const messageIDUsage = "a `position`: latest, earliest or LEDGER:ENTRY"

// position is a place in a topic, as the REST API takes it.
type position struct {
	LedgerID   int64             `json:"ledgerId"`
	EntryID    int64             `json:"entryId"`
	Excluded   bool              `json:"excluded,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

func parsePosition(flag, text string) (position, error) {
	id := &utils.Latest
	var err error
	if strings.EqualFold(text, "earliest") {
		id = &utils.Earliest
	} else if !strings.EqualFold(text, "latest") {
		if id, err = utils.ParseMessageID(text); err != nil || strings.Count(text, ":") != 1 {
			return position{}, fmt.Errorf("%s %q: write latest, earliest or LEDGER:ENTRY", flag, text)
		}
	}
	return position{LedgerID: id.LedgerID, EntryID: id.EntryID}, nil
}

// parseAge reads one of pulsar-admin's relative times, such as 3h or 2d.
func parseAge(text string) (time.Duration, error) {
	age, err := units.ParseTime(text, time.Second)
	if err != nil || age < 0 {
		return 0, fmt.Errorf("%q: write a whole number and one of s, m, h, d, w or y, such as 3h", text)
	}
	return age, nil
}

func (a *admin) onSubscription(name, short, flags string, do func(c call, path string) error) *cobra.Command {
	return a.onSubscriptionOf(name, short, flags, func(c call, b backlogs) error { return do(c, b.before) })
}

func (a *admin) onSubscriptionOf(name, short, flags string, do func(call, backlogs) error) *cobra.Command {
	var subscription string
	cmd := a.onTopic(name, short, " --subscription my-sub"+flags, func(c call, t topicName) error {
		b, err := t.backlogsOf(subscription)
		if err != nil {
			return err
		}
		return do(c, b)
	})
	cmd.Flags().StringVarP(&subscription, "subscription", "s", "", "the subscription's `name`")
	mandatory(cmd, "subscription")
	return cmd
}

func (a *admin) createSubscription() *cobra.Command {
	var (
		id         string
		properties []string
		replicated bool
	)
	cmd := a.onSubscription("create-subscription", "Create a subscription", " --messageId earliest",
		func(c call, path string) error {
			start, err := parsePosition("--messageId", id)
			if err != nil {
				return err
			}
			if start.Properties, err = keyValues("--property", properties); err != nil {
				return err
			}
			return c.put(path, query{"replicated": replicated}, start)
		})
	cmd.Flags().StringVarP(&id, "messageId", "m", "latest", "start at "+messageIDUsage)
	cmd.Flags().StringArrayVarP(&properties, "property", "p", nil, "a property of the subscription, as `key=value`; repeatable")
	cmd.Flags().BoolVarP(&replicated, "replicated", "r", false, "replicate it to the topic's other regions")
	return cmd
}

func (a *admin) unsubscribe() *cobra.Command {
	var force bool
	cmd := a.onSubscription("unsubscribe", "Delete a subscription", "",
		func(c call, path string) error { return c.delete(path, query{"force": force}) })
	cmd.Flags().BoolVarP(&force, "force", "f", false, "close its consumers first")
	return cmd
}

func (a *admin) resetCursor() *cobra.Command {
	var (
		id, ago string
		exclude bool
	)
	cmd := a.onBacklog("reset-cursor", "Move a subscription to a message or a time", " --time 10m",
		func(c call, path string) error {
			if ago != "" {
				age, err := parseAge(ago)
				if err != nil {
					return fmt.Errorf("--time %w", err)
				}
				return c.post(fmt.Sprintf("%s/resetcursor/%d", path, max(0, time.Now().Add(-age).UnixMilli())), nil, nil)
			}
			to, err := parsePosition("--messageId", id)
			if err != nil {
				return err
			}
			to.Excluded = exclude
			return c.post(path+"/resetcursor", nil, to)
		})
	cmd.Flags().StringVarP(&id, "messageId", "m", "", "move to "+messageIDUsage)
	cmd.Flags().StringVarP(&ago, "time", "t", "", "move to what was published this `long` ago, such as 90s, 10m, 3h, 2d or 5w")
	cmd.Flags().BoolVarP(&exclude, "exclude-reset-position", "e", false, "start after the message, not at it")
	cmd.MarkFlagsOneRequired("messageId", "time")
	cmd.MarkFlagsMutuallyExclusive("messageId", "time")
	cmd.MarkFlagsMutuallyExclusive("exclude-reset-position", "time")
	return cmd
}

func (a *admin) getSubscriptionProperties() *cobra.Command {
	return a.onSubscription("get-subscription-properties", "Print a subscription's properties", "",
		func(c call, path string) error { return c.printObject(path+"/properties", nil) })
}

func (a *admin) updateSubscriptionProperties() *cobra.Command {
	var pairs []string
	var remove bool
	cmd := a.onSubscription("update-subscription-properties", "Replace all of a subscription's properties", " --property owner=billing",
		func(c call, path string) error {
			if !remove && len(pairs) == 0 {
				return errors.New("give at least one --property, or --clear")
			}
			properties, err := keyValues("--property", pairs)
			if err != nil {
				return err
			}
			return c.put(path+"/properties", nil, properties)
		})
	cmd.Flags().StringArrayVarP(&pairs, "property", "p", nil, "a property, as `key=value`; repeatable")
	cmd.Flags().BoolVarP(&remove, "clear", "c", false, "remove them all")
	cmd.MarkFlagsMutuallyExclusive("property", "clear")
	return cmd
}
