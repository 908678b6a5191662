package webhook

import (
	"fmt"
	"strings"
	"testing"
)

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{URL: "https://a"}, "without --webhook.listen-address"},
		{Options{ListenAddress: ":1"}, "needs --webhook.url or --webhook.service"},
		{Options{ListenAddress: ":1", URL: "https://a", Service: "b"}, "keep one"},
		{Options{ListenAddress: ":1", URL: "http://a"}, "--webhook.url must be"},
		{Options{ListenAddress: ":1", URL: "a:9443"}, "--webhook.url must be"},
		{Options{ListenAddress: ":1", URL: "https://a?b=c"}, "--webhook.url must be"},
		{Options{ListenAddress: ":1", Service: "tidemark.ns.svc", Namespace: "ns"}, "[NAMESPACE/]NAME[:PORT]"},
		{Options{ListenAddress: ":1", Service: "ns/tidemark:70000"}, "[NAMESPACE/]NAME[:PORT]"},
		{Options{ListenAddress: ":1", URL: "https://a", Drain: -1}, "--webhook.drain"},
		{Options{ListenAddress: ":1", URL: "https://a", Configuration: "A B"}, "--webhook.configuration"},
	} {
		if err := test.options.Validate(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want an error with %q", test.options, err, test.want)
		}
	}
}

func TestEachClusterAndHookHasItsOwnPath(t *testing.T) {
	for _, test := range []struct {
		options             Options
		cluster, host, want string
	}{
		{Options{URL: "https://10.0.0.1:9443"}, "", "10.0.0.1", "https://10.0.0.1:9443/admit/h"},
		{Options{URL: "https://example.org/shard-1/"}, "eu west", "example.org", "https://example.org/shard-1/clusters/eu%20west/admit/h"},
		{Options{Service: "tidemark", Namespace: "own"}, "", "tidemark.own.svc", "own/tidemark:443/admit/h"},
		{Options{Service: "other/tidemark:9443", Namespace: "own"}, "eu", "tidemark.other.svc", "other/tidemark:9443/clusters/eu/admit/h"},
	} {
		address, err := test.options.address()
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if config := address.clientConfig(test.cluster, "h", nil); config.URL != nil {
			got = *config.URL
		} else {
			got = fmt.Sprintf("%s/%s:%d%s", config.Service.Namespace, config.Service.Name, *config.Service.Port, *config.Service.Path)
		}
		if got != test.want || address.host != test.host {
			t.Errorf("got %s for host %s, want %s for %s", got, address.host, test.want, test.host)
		}
	}
}
