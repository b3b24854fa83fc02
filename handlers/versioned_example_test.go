package handlers_test

import (
	"fmt"
	"log"

	"github.com/libtnb/sqlite"
	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
)

func ExampleVersioned() {
	type Bill struct {
		gorm.Model
		BillNo  string `gorm:"size:40;uniqueIndex"`
		Version int64
		Status  string
	}
	db, err := gorm.Open(sqlite.Open(":memory:?_txlock=immediate"))
	if err == nil {
		err = db.AutoMigrate(&Bill{})
	}
	if err != nil {
		log.Fatal(err)
	}

	bills := handlers.Versioned[Bill]{Key: []string{"BillNo"}, Version: "Version"}
	fmt.Println(bills.Upsert(db, &Bill{BillNo: "B1", Version: 2, Status: "approved"}))
	fmt.Println(bills.Upsert(db, &Bill{BillNo: "B1", Version: 1, Status: "draft"})) // late
	fmt.Println(bills.Delete(db, &Bill{BillNo: "B1", Version: 4}))
	fmt.Println(bills.Upsert(db, &Bill{BillNo: "B1", Version: 3, Status: "paid"})) // stays deleted
	// Output:
	// true <nil>
	// false <nil>
	// true <nil>
	// false <nil>
}
