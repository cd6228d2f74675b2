package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"

	"stowage.dev/stowage/internal/serving"
)

// tokenParameter is in every link. A cookie would go to each other server on this machine too, whatever its port.
const tokenParameter = "token"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard lets in only who has the token, and is no page of another site's.
func guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "same-origin") // under no-referrer, our own form's Origin would be null

		switch origin := r.Header.Get("Origin"); {
		// Any port will do, since a tunnel may change it. Another name is that of a site which has pointed itself at loopback.
		case !serving.IsLoopbackHost((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "The dashboard answers only to localhost and loopback addresses.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "The dashboard does not answer the pages of other sites.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.URL.Query().Get(tokenParameter)), []byte(token)) != 1:
			http.Error(w, "The token is missing or wrong. Open the whole URL that `stowage dashboard` or `stowage up` has printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
