CREATE SCHEMA _loadstone;
CREATE SCHEMA archive;
CREATE SCHEMA sales;

CREATE TABLE _loadstone.files(project VARCHAR, job VARCHAR, table_name VARCHAR, "version" BIGINT, run_id VARCHAR, path VARCHAR, content_hash VARCHAR, stamp VARCHAR);
INSERT INTO _loadstone.files VALUES ('shop', 'customers', 'main.customers', '1', '20261229_035431_85d5192e', 'in/customers/1.csv', 'blake2b:f86e40937227b4413a49777a03121002b3c27e3cca368e5b9618cbdd1d5d1d91', '54:1798516470578174363:1798516470578174363');
INSERT INTO _loadstone.files VALUES ('shop', 'events', 'main.events', '1', '20261229_035431_85d5192e', 'in/events/1.jsonl', 'blake2b:79c8bc1be3140928f93fb76d38140b0b5e4f137aa6af527e0e2286d8e3df6f49', '79:1798516470578066711:1798516470578066711');
INSERT INTO _loadstone.files VALUES ('shop', 'first_seen', 'main.first_seen', '1', '20261229_035431_85d5192e', 'in/customers/1.csv', 'blake2b:f86e40937227b4413a49777a03121002b3c27e3cca368e5b9618cbdd1d5d1d91', '54:1798516470578174363:1798516470578174363');
INSERT INTO _loadstone.files VALUES ('shop', 'log', 'main.log', '1', '20261229_035431_85d5192e', 'in/log.csv', 'blake2b:92415bd59b5f697edf94f751d0d92d6ad19a52be819f1971a23d78ef81f64a3e', '17:1798516470578547311:1798516470578547311');
INSERT INTO _loadstone.files VALUES ('shop', 'members', 'main.members', '1', '20261229_035431_85d5192e', 'in/members.csv', 'blake2b:f2ee7094731d6b1378c54771a4c8315aa8bb8a136f518ac2f9f3996ee9f26f13', '22:1798516470578253952:1798516470578253952');
INSERT INTO _loadstone.files VALUES ('shop', 'orders', 'sales.orders', '1', '20261229_035431_85d5192e', 'in/orders/1.csv', 'blake2b:f87afd879f7431e2542747af3c5b0dab7adf71cf2cec6e808e4717906162d9fc', '84:1798516470577957146:1798516470577957146');
INSERT INTO _loadstone.files VALUES ('shop', 'prices', 'main.prices', '1', '20261229_035431_85d5192e', 'in/prices.csv', 'blake2b:2467c1680653f2212e85d259aba6071671353568e51968414d365705e9cfebc7', '57:1798516470578334643:1798516470578334643');
INSERT INTO _loadstone.files VALUES ('shop', 'returns', 'main.returns', '1', '20261229_035431_85d5192e', 'in/returns/1.csv', 'blake2b:35d68b22cef6452a15b7255ad0058a7ad87aebf1afe7dba44cf38ba793b3bb3a', '11:1798516470578776721:1798516470578776721');
INSERT INTO _loadstone.files VALUES ('shop', 'stock', 'main.stock', '1', '20261229_035431_85d5192e', 'in/stock/1.csv', 'blake2b:22f78b7abed92117821ce134077d6551908ad5f5b181b700473ba95f4d40f21e', '39:1798516470578466901:1798516470578466901');
INSERT INTO _loadstone.files VALUES ('shop', 'visits', 'main.visits', '1', '20261229_035431_85d5192e', 'in/visits/1.csv', 'blake2b:600380730b7ff1652b6fa406b04fb34825053d83eeffff07a2a39080550d7f8a', '15:1798516470578670031:1798516470578670031');
INSERT INTO _loadstone.files VALUES ('shop', 'visits', 'archive.visits', '1', '20261229_035431_85d5192e', 'in/visits/1.csv', 'blake2b:600380730b7ff1652b6fa406b04fb34825053d83eeffff07a2a39080550d7f8a', '15:1798516470578670031:1798516470578670031');
INSERT INTO _loadstone.files VALUES ('loadstone load', 'parts', 'main.parts', '1', '20261229_035433_50d37f56', 'in/parts/1.csv', 'blake2b:eec1b4c6cea936638ae05959bc0aa7b3554287022a58917c89a572c8e19d8f52', '36:1798516470578879514:1798516470578879514');
INSERT INTO _loadstone.files VALUES ('shop', 'customers', 'main.customers', '2', '20261229_035436_faab27d0', 'in/customers/2.csv', 'blake2b:875ad5e1820109526f4f26a0c87567baa15fa86ed12294b328e6bd2f103b4d0a', '73:1798516473998632144:1798516473998632144');
INSERT INTO _loadstone.files VALUES ('shop', 'first_seen', 'main.first_seen', '2', '20261229_035436_faab27d0', 'in/customers/2.csv', 'blake2b:875ad5e1820109526f4f26a0c87567baa15fa86ed12294b328e6bd2f103b4d0a', '73:1798516473998632144:1798516473998632144');
INSERT INTO _loadstone.files VALUES ('shop', 'log', 'main.log', '2', '20261229_035436_faab27d0', 'in/log.csv', 'blake2b:1ce27dcfc357481807735ee7b018d9f73522414cc14bcb425ffe8bf616f0fb0c', '17:1798516473998728074:1798516473998728074');
INSERT INTO _loadstone.files VALUES ('shop', 'orders', 'sales.orders', '2', '20261229_035436_faab27d0', 'in/orders/2.csv', 'blake2b:9e6d6e195aa24c59213ee531760b5d1713090e534fa9d3072658575953c9c607', '77:1798516473998528750:1798516473998528750');

CREATE TABLE _loadstone.findings(run_id VARCHAR, project VARCHAR, saved_at TIMESTAMP, format_version INTEGER, file VARCHAR, table_name VARCHAR, column_name VARCHAR, "rule" VARCHAR, count BIGINT, lines VARCHAR, examples VARCHAR, message VARCHAR);
INSERT INTO _loadstone.findings VALUES ('20261229_035435_966977e2', 'shop', '2026-12-29 03:54:35.550045', '1', 'delivery/parts.csv', 'parts', 'id', 'type', '1', '[3]', '["two"]', 'INTEGER: not a whole number that fits integer');

CREATE TABLE _loadstone.format("version" INTEGER);
INSERT INTO _loadstone.format VALUES ('1');

CREATE TABLE _loadstone.loads(project VARCHAR, job VARCHAR, table_name VARCHAR, "version" BIGINT, run_id VARCHAR, job_hash VARCHAR, watermark_column VARCHAR, watermark VARCHAR, column_paths VARCHAR);
INSERT INTO _loadstone.loads VALUES ('shop', 'customers', 'main.customers', '1', '20261229_035431_85d5192e', '06d476319d6352a395f631acc8b56674e46bd64b96956457c4034cb6f3ebb1fa', NULL, NULL, '[{"name": "id", "type": "integer", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}, {"name": "updated", "type": "date", "path": ["updated"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'customer_feed', 'main.customer_feed', '1', '20261229_035431_85d5192e', 'c68f113cca3da46cceb0d0ac4b5be892783c8397c7a45293f2c95dae9a602bf9', 'updated', '2026-01-02', '[{"name": "id", "type": "integer", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}, {"name": "updated", "type": "date", "path": ["updated"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'events', 'main.events', '1', '20261229_035431_85d5192e', 'c4c174cce723d48451b4ec81a7126c2d17fe6afdee518ce87061e26d86e6fd92', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "detail", "type": "variant", "path": ["detail"]}, {"name": "detail_kind", "type": "text", "path": ["detail", "kind"], "seen": {"text": 1}}, {"name": "detail_items_index", "type": "bigint", "path": ["detail", "items", -1], "index": true}, {"name": "detail_items_sku", "type": "text", "path": ["detail", "items", -1, "sku"], "seen": {"text": 2}}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'first_seen', 'main.first_seen', '1', '20261229_035431_85d5192e', 'a10f46fb3d4f787478e9d2c45ca778cb149c884c43d0117441ab692dd4fdec11', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}, {"name": "updated", "type": "date", "path": ["updated"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'log', 'main.log', '1', '20261229_035431_85d5192e', '65c0c37f5e860c03f68c050eaa1715fd2a0755291c00641aa16b819018829bf3', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "note", "type": "text", "path": ["note"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'members', 'main.members', '1', '20261229_035431_85d5192e', '5b0218aad93ae797f4d7c12fefdda604565df2ca40a322845682c829034fdb20', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "level", "type": "text", "path": ["level"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'orders', 'sales.orders', '1', '20261229_035431_85d5192e', 'fe6e3633e19b002044532cf672657e2ab7a2b19f70aba11630fc03f52b75057e', NULL, NULL, '[{"name": "order_id", "type": "integer", "path": ["Order ID"]}, {"name": "customer", "type": "text", "path": ["Customer"]}, {"name": "ordered", "type": "date", "path": ["Ordered"]}, {"name": "amount", "type": "decimal(8,2)", "path": ["Amount"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'order_feed', 'main.order_feed', '1', '20261229_035431_85d5192e', '2d7eec326197d5fe0afa142273077c095eeaa4070bdf04026e389e532800abd2', 'ordered', '2026-01-30', '[{"name": "order_id", "type": "integer", "path": ["order_id"]}, {"name": "customer", "type": "text", "path": ["customer"]}, {"name": "ordered", "type": "date", "path": ["ordered"]}, {"name": "amount", "type": "decimal(8,2)", "path": ["amount"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'prices', 'main.prices', '1', '20261229_035431_85d5192e', '1165d8d3a906dbe1c4547068844b96fb22313506e61308df9e580f06bf5c9730', NULL, NULL, '[{"name": "sku", "type": "varchar(8)", "path": ["sku"]}, {"name": "price", "type": "decimal(8,2)", "path": ["price"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'returns', 'main.returns', '1', '20261229_035431_85d5192e', '4f0297c4714c3b46fe993c1d970eae761ed9f8d50e9503b80d29845092de01ac', NULL, NULL, '[{"name": "order_id", "type": "integer", "path": ["order_id"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'late_returns', 'main.late_returns', '1', '20261229_035431_85d5192e', 'f97b08c0c13d444ab874e9d49a6392509085f0f21fb336dd244ed4a040cbca72', NULL, NULL, '[{"name": "order_id", "type": "integer", "path": ["order_id"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'stock', 'main.stock', '1', '20261229_035431_85d5192e', '8daddc42120379ca53721a1ca8d6aef1a00f5ab2662c6e3caad9cc092080dbc5', NULL, NULL, '[{"name": "site", "type": "text", "path": ["site"]}, {"name": "sku", "type": "text", "path": ["sku"]}, {"name": "on_hand", "type": "bigint", "path": ["On Hand"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'visits', 'main.visits', '1', '20261229_035431_85d5192e', '0fbac3844c95a03a090c2976355657e318becfa7dc3104f05137f007210acae1', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "page", "type": "text", "path": ["page"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'visits', 'archive.visits', '1', '20261229_035431_85d5192e', '0fbac3844c95a03a090c2976355657e318becfa7dc3104f05137f007210acae1', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "page", "type": "text", "path": ["page"]}]');
INSERT INTO _loadstone.loads VALUES ('loadstone load', 'parts', 'main.parts', '1', '20261229_035433_50d37f56', '3da55830d3f7869ab397761f95add1bcbaddb51b9b3837b0de10f139db2351a7', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'customers', 'main.customers', '2', '20261229_035436_faab27d0', '06d476319d6352a395f631acc8b56674e46bd64b96956457c4034cb6f3ebb1fa', NULL, NULL, '[{"name": "id", "type": "integer", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}, {"name": "updated", "type": "date", "path": ["updated"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'customer_feed', 'main.customer_feed', '2', '20261229_035436_faab27d0', 'c68f113cca3da46cceb0d0ac4b5be892783c8397c7a45293f2c95dae9a602bf9', 'updated', '2026-01-03', '[{"name": "id", "type": "integer", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}, {"name": "updated", "type": "date", "path": ["updated"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'first_seen', 'main.first_seen', '2', '20261229_035436_faab27d0', 'a10f46fb3d4f787478e9d2c45ca778cb149c884c43d0117441ab692dd4fdec11', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "name", "type": "text", "path": ["name"]}, {"name": "updated", "type": "date", "path": ["updated"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'log', 'main.log', '2', '20261229_035436_faab27d0', '65c0c37f5e860c03f68c050eaa1715fd2a0755291c00641aa16b819018829bf3', NULL, NULL, '[{"name": "id", "type": "bigint", "path": ["id"]}, {"name": "note", "type": "text", "path": ["note"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'orders', 'sales.orders', '2', '20261229_035436_faab27d0', 'fe6e3633e19b002044532cf672657e2ab7a2b19f70aba11630fc03f52b75057e', NULL, NULL, '[{"name": "order_id", "type": "integer", "path": ["Order ID"]}, {"name": "customer", "type": "text", "path": ["Customer"]}, {"name": "ordered", "type": "date", "path": ["Ordered"]}, {"name": "amount", "type": "decimal(8,2)", "path": ["Amount"]}]');
INSERT INTO _loadstone.loads VALUES ('shop', 'order_feed', 'main.order_feed', '2', '20261229_035436_faab27d0', '2d7eec326197d5fe0afa142273077c095eeaa4070bdf04026e389e532800abd2', 'ordered', '2026-01-31', '[{"name": "order_id", "type": "integer", "path": ["order_id"]}, {"name": "customer", "type": "text", "path": ["customer"]}, {"name": "ordered", "type": "date", "path": ["ordered"]}, {"name": "amount", "type": "decimal(8,2)", "path": ["amount"]}]');

CREATE TABLE _loadstone.profiles(run_id VARCHAR, project VARCHAR, saved_at TIMESTAMP, format_version INTEGER, file VARCHAR, column_name VARCHAR, "rows" BIGINT, "nulls" BIGINT, "distinct" BIGINT, completeness DOUBLE, uniqueness DOUBLE, dominant_type VARCHAR, min VARCHAR, max VARCHAR, shortest BIGINT, longest BIGINT, formats VARCHAR, "values" VARCHAR);
INSERT INTO _loadstone.profiles VALUES ('20261229_035434_b1f9b5bf', 'shop', '2026-12-29 03:54:34.749948', '1', 'delivery/parts.csv', 'id', '2', '0', '2', '100.0', '100.0', 'text', '1', 'two', '1', '3', '[{"value": "9", "count": 1}, {"value": "a", "count": 1}]', '[{"value": "1", "count": 1}, {"value": "two", "count": 1}]');

CREATE TABLE _loadstone.runs(run_id VARCHAR, project VARCHAR, job VARCHAR, status VARCHAR, started_at TIMESTAMP, "seconds" DOUBLE, "read" BIGINT, loaded BIGINT, rejected BIGINT, filtered BIGINT, superseded BIGINT, withheld BIGINT, nulled BIGINT, flagged BIGINT, message VARCHAR, reject_table VARCHAR, reject_format INTEGER);
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'customers', 'success', '2026-12-29 03:54:32.045856', '0.18', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.customers_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'customer_feed', 'success', '2026-12-29 03:54:32.231696', '0.037', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.customer_feed_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'events', 'success', '2026-12-29 03:54:32.273909', '0.117', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.events_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'first_seen', 'success', '2026-12-29 03:54:32.401615', '0.088', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.first_seen_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'log', 'success', '2026-12-29 03:54:32.498937', '0.051', '1', '1', '0', '0', '0', '0', '0', '0', NULL, 'main.log_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'members', 'success', '2026-12-29 03:54:32.559087', '0.076', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.members_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'orders', 'warning', '2026-12-29 03:54:32.640635', '0.062', '2', '1', '1', '0', '0', '0', '0', '0', NULL, 'sales.orders_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'order_feed', 'success', '2026-12-29 03:54:32.722977', '0.034', '1', '1', '0', '0', '0', '0', '0', '0', NULL, 'main.order_feed_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'prices', 'warning', '2026-12-29 03:54:32.761583', '0.052', '5', '3', '1', '1', '0', '0', '0', '1', NULL, 'main.bad_prices', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'returns', 'success', '2026-12-29 03:54:32.828447', '0.042', '1', '1', '0', '0', '0', '0', '0', '0', NULL, 'main.returns_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'late_returns', 'success', '2026-12-29 03:54:32.875835', '0.029', '1', '1', '0', '0', '0', '0', '0', '0', NULL, 'main.late_returns_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'stock', 'success', '2026-12-29 03:54:32.909497', '0.05', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.stock_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035431_85d5192e', 'shop', 'visits', 'success', '2026-12-29 03:54:32.965632', '0.09', '1', '1', '0', '0', '0', '0', '0', '0', NULL, 'main.visits_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035433_50d37f56', 'loadstone load', 'parts', 'warning', '2026-12-29 03:54:33.789078', '0.144', '3', '2', '1', '0', '0', '0', '0', '0', NULL, 'main.parts_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'customers', 'warning', '2026-12-29 03:54:36.267895', '0.096', '3', '2', '1', '0', '0', '0', '0', '0', NULL, 'main.customers_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'customer_feed', 'success', '2026-12-29 03:54:36.38207', '0.039', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'main.customer_feed_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'events', 'up_to_date', '2026-12-29 03:54:36.428753', '0.01', '0', '0', '0', '0', '0', '0', '0', '0', NULL, 'main.events_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'first_seen', 'warning', '2026-12-29 03:54:36.44149', '0.086', '3', '1', '1', '0', '1', '0', '0', '0', NULL, 'main.first_seen_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'log', 'success', '2026-12-29 03:54:36.538891', '0.05', '1', '1', '0', '0', '0', '0', '0', '0', NULL, 'main.log_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'members', 'up_to_date', '2026-12-29 03:54:36.593903', '0.009', '0', '0', '0', '0', '0', '0', '0', '0', NULL, 'main.members_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'orders', 'success', '2026-12-29 03:54:36.607774', '0.058', '2', '2', '0', '0', '0', '0', '0', '0', NULL, 'sales.orders_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'order_feed', 'warning', '2026-12-29 03:54:36.674639', '0.05', '2', '1', '1', '0', '0', '0', '0', '0', NULL, 'main.order_feed_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'prices', 'up_to_date', '2026-12-29 03:54:36.740913', '0.009', '0', '0', '0', '0', '0', '0', '0', '0', NULL, 'main.bad_prices', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'returns', 'failed', '2026-12-29 03:54:36.753949', '0.044', '2', '0', '1', '0', '0', '1', '0', '0', 'in/returns/2.csv: 1 of 2 rows were rejected, more than rejects.max_percent (0%)', 'main.returns_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'stock', 'up_to_date', '2026-12-29 03:54:36.8091', '0.009', '0', '0', '0', '0', '0', '0', '0', '0', NULL, 'main.stock_rejects', '1');
INSERT INTO _loadstone.runs VALUES ('20261229_035436_faab27d0', 'shop', 'visits', 'up_to_date', '2026-12-29 03:54:36.821336', '0.013', '0', '0', '0', '0', '0', '0', '0', '0', NULL, 'main.visits_rejects', '1');

CREATE TABLE _loadstone.targets(table_name VARCHAR, "version" BIGINT, cleared_version BIGINT);
INSERT INTO _loadstone.targets VALUES ('main.customers', '2', '0');
INSERT INTO _loadstone.targets VALUES ('main.customer_feed', '2', '0');
INSERT INTO _loadstone.targets VALUES ('main.events', '1', '0');
INSERT INTO _loadstone.targets VALUES ('main.first_seen', '2', '0');
INSERT INTO _loadstone.targets VALUES ('main.log', '2', '0');
INSERT INTO _loadstone.targets VALUES ('main.members', '1', '0');
INSERT INTO _loadstone.targets VALUES ('sales.orders', '2', '0');
INSERT INTO _loadstone.targets VALUES ('main.order_feed', '2', '0');
INSERT INTO _loadstone.targets VALUES ('main.prices', '1', '0');
INSERT INTO _loadstone.targets VALUES ('main.returns', '1', '0');
INSERT INTO _loadstone.targets VALUES ('main.late_returns', '1', '0');
INSERT INTO _loadstone.targets VALUES ('main.stock', '1', '0');
INSERT INTO _loadstone.targets VALUES ('main.visits', '1', '0');
INSERT INTO _loadstone.targets VALUES ('archive.visits', '1', '0');
INSERT INTO _loadstone.targets VALUES ('main.parts', '1', '0');

CREATE TABLE archive.visits(id BIGINT, page VARCHAR);
INSERT INTO archive.visits VALUES ('1', 'home');

CREATE TABLE bad_prices(sku VARCHAR, price VARCHAR, cents VARCHAR, currency VARCHAR, note VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO main.bad_prices VALUES ('B2', '120,00', '12000', 'EUR', NULL, '20261229_035431_85d5192e', 'prices', 'in/prices.csv', '3', '[{"column": "price", "rule": "range", "message": "above the max of 100"}]', NULL);
INSERT INTO main.bad_prices VALUES ('D4', '-1,00', '-100', 'EUR', NULL, '20261229_035431_85d5192e', 'prices', 'in/prices.csv', '5', '[{"column": null, "rule": "check", "message": "fails the check is_positive: price > 0"}]', NULL);

CREATE TABLE customer_feed(id INTEGER, "name" VARCHAR, updated DATE);
INSERT INTO main.customer_feed VALUES ('1', 'Zoë', '2026-01-01');
INSERT INTO main.customer_feed VALUES ('2', 'O''Neill', '2026-01-03');
INSERT INTO main.customer_feed VALUES ('3', 'Ann', '2026-01-03');

CREATE TABLE customer_feed_rejects(id VARCHAR, "name" VARCHAR, updated VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE customers(id INTEGER, "name" VARCHAR, updated DATE);
INSERT INTO main.customers VALUES ('1', 'Zoë', '2026-01-01');
INSERT INTO main.customers VALUES ('2', 'O''Neill', '2026-01-03');
INSERT INTO main.customers VALUES ('3', 'Ann', '2026-01-03');

CREATE TABLE customers_rejects(id VARCHAR, "name" VARCHAR, updated VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO main.customers_rejects VALUES ('four', 'Bo', '2026-01-03', '20261229_035436_faab27d0', 'customers', 'in/customers/2.csv', '4', '[{"column": "id", "rule": "type", "message": "not a whole number that fits integer; for 1,234 or 1,5 set source.thousands or source.decimal"}]', NULL);

CREATE TABLE events(id BIGINT, detail JSON, detail_kind VARCHAR, detail_items_index BIGINT, detail_items_sku VARCHAR);
INSERT INTO main.events VALUES ('1', '{"kind": "cart", "items": [{"sku": "A1"}, {"sku": "B2"}]}', 'cart', '0', 'A1');
INSERT INTO main.events VALUES ('1', '{"kind": "cart", "items": [{"sku": "A1"}, {"sku": "B2"}]}', 'cart', '1', 'B2');

CREATE TABLE events_rejects(id VARCHAR, detail VARCHAR, detail_kind VARCHAR, detail_items_index VARCHAR, detail_items_sku VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE first_seen(id BIGINT, "name" VARCHAR, updated DATE);
INSERT INTO main.first_seen VALUES ('1', 'Zoë', '2026-01-01');
INSERT INTO main.first_seen VALUES ('2', 'O''Neil', '2026-01-02');
INSERT INTO main.first_seen VALUES ('3', 'Ann', '2026-01-03');

CREATE TABLE first_seen_rejects(id VARCHAR, "name" VARCHAR, updated VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO main.first_seen_rejects VALUES ('four', 'Bo', '2026-01-03', '20261229_035436_faab27d0', 'first_seen', 'in/customers/2.csv', '4', '[{"column": "id", "rule": "type", "message": "not a whole number that fits bigint; for 1,234 or 1,5 set source.thousands or source.decimal"}]', NULL);

CREATE TABLE late_returns(order_id INTEGER);
INSERT INTO main.late_returns VALUES ('1');

CREATE TABLE late_returns_rejects(order_id VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE log(id BIGINT, note VARCHAR);
INSERT INTO main.log VALUES ('1', 'opened');
INSERT INTO main.log VALUES ('2', 'closed');

CREATE TABLE log_rejects(id VARCHAR, note VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE members(id BIGINT, "level" VARCHAR);
INSERT INTO main.members VALUES ('1', 'gold');
INSERT INTO main.members VALUES ('2', 'tin');

CREATE TABLE members_rejects(id VARCHAR, "level" VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE order_feed(order_id INTEGER, customer VARCHAR, ordered DATE, amount DECIMAL(8,2));
INSERT INTO main.order_feed VALUES ('1', 'Zoë', '2026-01-30', '10.50');
INSERT INTO main.order_feed VALUES ('3', 'Ann', '2026-01-31', '7.00');

CREATE TABLE order_feed_rejects(order_id VARCHAR, customer VARCHAR, ordered VARCHAR, amount VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO main.order_feed_rejects VALUES ('4', 'Bo', '2026-01-31', '99.00', '20261229_035436_faab27d0', 'order_feed', NULL, NULL, '[{"column": "amount", "rule": "range", "message": "above the max of 50"}]', NULL);

CREATE TABLE parts(id BIGINT, "name" VARCHAR);
INSERT INTO main.parts VALUES ('1', 'bolt');
INSERT INTO main.parts VALUES ('3', 'washer');

CREATE TABLE parts_rejects(id VARCHAR, "name" VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO main.parts_rejects VALUES (NULL, NULL, '20261229_035433_50d37f56', 'parts', 'in/parts/1.csv', '3', '[{"column": null, "rule": "malformed", "message": "the record has 3 fields, not 2; a value that holds the `separator` needs quotes"}]', '2,nut,spare');

CREATE TABLE prices(sku VARCHAR, price DECIMAL(8,2), cents INTEGER, currency VARCHAR, note VARCHAR);
INSERT INTO main.prices VALUES ('A1', '2.50', '250', 'EUR', NULL);
INSERT INTO main.prices VALUES ('B2', '120.00', '12000', 'EUR', NULL);
INSERT INTO main.prices VALUES ('C3', NULL, NULL, 'EUR', NULL);

CREATE TABLE "returns"(order_id INTEGER);
INSERT INTO main.returns VALUES ('1');

CREATE TABLE returns_rejects(order_id VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO main.returns_rejects VALUES ('four', '20261229_035436_faab27d0', 'returns', 'in/returns/2.csv', '3', '[{"column": "order_id", "rule": "type", "message": "not a whole number that fits integer; for 1,234 or 1,5 set source.thousands or source.decimal"}]', NULL);

CREATE TABLE stock(site VARCHAR, sku VARCHAR, on_hand BIGINT);
INSERT INTO main.stock VALUES ('north', 'A1', '5');
INSERT INTO main.stock VALUES ('south', 'A1', '7');

CREATE TABLE stock_rejects(site VARCHAR, sku VARCHAR, on_hand VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE visits(id BIGINT, page VARCHAR);
INSERT INTO main.visits VALUES ('1', 'home');

CREATE TABLE visits_rejects(id VARCHAR, page VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);

CREATE TABLE sales.orders(order_id INTEGER, customer VARCHAR, ordered DATE, amount DECIMAL(8,2));
INSERT INTO sales.orders VALUES ('1', 'Zoë', '2026-01-30', '10.50');
INSERT INTO sales.orders VALUES ('3', 'Ann', '2026-01-31', '7.00');
INSERT INTO sales.orders VALUES ('4', 'Bo', '2026-01-31', '99.00');

CREATE TABLE sales.orders_rejects(order_id VARCHAR, customer VARCHAR, ordered VARCHAR, amount VARCHAR, _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR);
INSERT INTO sales.orders_rejects VALUES ('2', 'O''Neil', '30/01/2026', 'twelve', '20261229_035431_85d5192e', 'orders', 'in/orders/1.csv', '3', '[{"column": "amount", "rule": "type", "message": "not a number that fits decimal(8,2) without rounding; for 1,234 or 1,5 set source.thousands or source.decimal"}]', NULL);
