package httptool

import "encoding/base64"

// Basic is the header that carries a user and a password.
func Basic(user, password string) Header {
	return Header{name: "Authorization", constant: []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}}
}
