declare({ schema: "raw", name: "orders", description: "As the shop exports them." });
declare({ database: "public-data", schema: "geo", name: "towns" });
