package openstack

import "net/http"

// routeAdmin serves the methods of [Cloud] to those outside its process. [Admin] is the client.
func (c *Cloud) routeAdmin() {
	route := func(method, path string, handle handler) {
		c.routes.Handle(method+" "+AdminPath+path, c.serve(func(x *exchange) reply {
			if !sameSecret(x.request.Header.Get("Authorization"), "Bearer "+c.credentials.AdminToken) {
				return reply{http.StatusUnauthorized, adminError{"the admin API needs the cloud's secret as a bearer token"}}
			}
			return handle(x)
		}))
	}
	route(http.MethodGet, "/overview", func(x *exchange) reply { return reply{http.StatusOK, x.overview(x.now)} })
	route(http.MethodGet, "/resizes", func(x *exchange) reply { return reply{http.StatusOK, append([]Resize{}, x.Resizes...)} })
	route(http.MethodPatch, "/settings", func(x *exchange) reply {
		return apply(x, x.Settings, x.configure)
	})
	route(http.MethodPut, "/groups/{group}/faults", func(x *exchange) reply {
		return apply(x, GroupFaults{}, func(faults GroupFaults) error { return x.setFaults(x.request.PathValue("group"), faults) })
	})
	route(http.MethodPost, "/outages", func(x *exchange) reply { return apply(x, Outage{}, x.addOutage) })
	route(http.MethodDelete, "/outages", func(x *exchange) reply { x.Outages = nil; return reply{status: http.StatusNoContent} })
	route(http.MethodDelete, "/tokens", func(x *exchange) reply { clear(x.Tokens); return reply{status: http.StatusNoContent} })
	route(http.MethodPost, "/groups", func(x *exchange) reply {
		var seeded Group
		answer := apply(x, GroupSpec{}, func(spec GroupSpec) (err error) { seeded, err = x.seed(spec, x.now); return err })
		if answer.status != http.StatusNoContent {
			return answer
		}
		return reply{http.StatusOK, seeded}
	})
}

type adminError struct {
	Message string `json:"error"`
}

// apply decodes the body over a value, and acts on the result.
func apply[T any](x *exchange, value T, act func(T) error) reply {
	err := x.decode(&value)
	if err == nil {
		err = act(value)
	}
	if err != nil {
		return reply{http.StatusBadRequest, adminError{err.Error()}}
	}
	return reply{status: http.StatusNoContent}
}
