package secret

import (
	"fmt"
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	var mask Mask
	var out strings.Builder
	fmt.Fprint(mask.Writer(&out), "nothing yet; ")
	mask.Add(map[string]string{"COUNT": "3", "USER": "admin", "AND": "a&bcd"})
	mask.Add(map[string]string{"PASSWORD": `admin"p w`, "KEY": "first line\nsecond line\n"})
	fmt.Fprintf(mask.Writer(&out), "3 admin %s %[1]q admin%%22p+w YWRtaW4icCB3 second line a\\u0026bcd", `admin"p w`)
	if want := `nothing yet; 3 ${USER} ${PASSWORD} "${PASSWORD}" ${PASSWORD} ${PASSWORD} ${KEY} ${AND}`; out.String() != want {
		t.Errorf("got  %s\nwant %s", &out, want)
	}
}

func TestHideKeys(t *testing.T) {
	const begin, end = "-----BEGIN EC PRIVATE KEY-----", "-----END EC PRIVATE KEY-----"
	for text, want := range map[string]string{
		"a " + begin + "\nMHcC\n" + end + " b":                       "a (a key, hidden) b",
		"at https://me:pw@example.com:8443/a@b":                      "at https://me:(hidden)@example.com:8443/a@b",
		"cut " + begin + `\nMHcC`:                                    "cut (a key, hidden)",
		"client-key-data: LS0tLS1CRUdJTi" + strings.Repeat("B", 200): "client-key-data: (a key, hidden)",
	} {
		if got := HideKeys(text); got != want {
			t.Errorf("got %q", got)
		}
	}
}
