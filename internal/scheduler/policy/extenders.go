package policy

import (
	"fmt"
	"net"
	"net/url"
	"time"
)

func (t *translation) addExtenders(list []extender) error {
	for _, old := range list {
		address, err := url.Parse(old.URLPrefix)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return fmt.Errorf("an extender's urlPrefix is %q; write a URL such as http://extender.example:3456/scheduler", old.URLPrefix)
		}
		if host := address.Hostname(); host == "localhost" || net.ParseIP(host).IsLoopback() {
			t.note("the extender at %s is on loopback, where a scheduler in a pod of its own will not find it", address.Redacted())
		}
		if old.APIVersion != "" {
			t.note("an extender's apiVersion is left out: the scheduler never read it")
		}
		if old.HTTPTimeout != 0 && old.HTTPTimeout < time.Millisecond {
			t.note("the extender at %s has only %v to answer, since httpTimeout counts nanoseconds", address.Redacted(), old.HTTPTimeout)
		}
		translated := old.Extender
		translated.HTTPTimeout.Duration = old.HTTPTimeout
		t.extenders = append(t.extenders, translated)
	}
	return nil
}
