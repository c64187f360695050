module github.com/baton-go/baton/bench

go 1.26.0

replace github.com/baton-go/baton => ../
