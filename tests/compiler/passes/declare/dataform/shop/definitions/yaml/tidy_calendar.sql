DELETE FROM `shop-data_test.geo_dev.ann_calendar` WHERE day IS NULL
