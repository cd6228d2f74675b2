package sandbox

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strconv"
)

const loopback = "127.0.0.1"

// Ports are taken from below the range that systems use for outgoing
// connections, so that none is lost to one while its component restarts.
const firstPort, lastPort = 20000, 32000

// chooseURLs finds a port for each component that serves. It keeps those of the
// last run where it can, so that copies of the kubeconfig go on working.
func chooseURLs(config Config, last map[Component]string) (map[Component]string, error) {
	secure, plain := config.replicaPorts()
	secure = append(secure, APIServer, Scheduler, Controller, Etcd, etcdPeer)
	plain = append(plain, Extender, Gateway, Keystone, Dashboard) // as the programs that they stand in for, and for a browser
	urls := map[Component]string{}
	var taken []string
	for _, component := range slices.Concat(secure, plain) {
		port := portOf(last[component])
		for tries := 0; port == "" || slices.Contains(taken, port) || !isFree(port); tries++ {
			if tries == 1000 {
				return nil, errors.New("found no free port on " + loopback)
			}
			port = strconv.Itoa(firstPort + rand.IntN(lastPort-firstPort))
		}
		taken = append(taken, port)
		scheme := "https://"
		if slices.Contains(plain, component) {
			scheme = "http://"
		}
		urls[component] = scheme + net.JoinHostPort(loopback, port)
	}
	return urls, nil
}

func addressOf(url string) string { return net.JoinHostPort(loopback, portOf(url)) }

func portOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Port()
}

func isFree(port string) bool {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
	return err == nil && listener.Close() == nil
}
